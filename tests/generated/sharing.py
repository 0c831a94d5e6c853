"""A grammar of methods and whole programs in which values share memory and change type.

It is written as `grammar.py` is. Every vector has three elements, and every float is a small multiple of a
power of two, so that no rounding can hide or fake a difference.

| Argument | Is |
|---|---|
| `M`, `A`, `idx`, `image` | A matrix, a vector, a permutation of 0 to 2, and a uint8 vector |
| `part` | A column of `M` |
| `mixed`, `arrays` | A list of an int, a float and a bool; a list of a mask, a permutation and a vector |
| `lead`, `vector`, `column` | The record and the vector of the layer's first unit, and the field layer `x` |
| `each` | A row for each unit |

`scripted` marks what suits a program, and `calls` a call of the method from it.
"""

from tests.generated.grammar import rules

LEAVES = rules(
    real="0.5 ¦ 1.0 ¦ 0.0 ¦ (-1.5) ¦ 2.0 ¦ 0.25",
    small="0 ¦ 1 ¦ 2 ¦ (-1) ¦ 3",
    index="0 ¦ 1 ¦ 2 ¦ (-1)",
    number="""$real ¦ $small ¦ z ¦ self.x ¦ self.a ¦ A[$index] ¦ M[$index, $index] ¦ self.u[$index]
        ¦ mixed[$index] ¦ self.sig.level ¦ lead.level ¦ vector[$index] ¦ column.max() ¦ part[$index]
        ¦ int(image[$index]) ¦ layer.x.max() # scripted""",
    test="(z > $real) ¦ ($number {<;>=} $number) ¦ ($number {==;!=} $small)",
    array="""np.array([$real, $real, z]) ¦ A ¦ A ¦ self.u ¦ self.u ¦ self.s ¦ M[$index] ¦ M[:, $index]
        ¦ part ¦ vector ¦ arrays[2] ¦ each # self""",
    matrix="np.outer([1.0, 2.0, z], [0.5, 1.0, 2.0]) ¦ M ¦ M ¦ M.T",
    list="[$real, $real, z] ¦ ([0] * 3) ¦ [$small, $real, True] ¦ list(mixed)",
    rows="[$array, $array] ¦ ($array, $array)",
    record="Signal($small, $real) ¦ self.sig ¦ self.sig ¦ lead",
    unit="self",
    statement="$store",
)

RULES = rules(
    number="""($number {+;-;*} $number) ¦ {min;max}($number, $number) ¦ ($number if $test else $number)
        ¦ $array[$index] ¦ $array[$index] ¦ $list[$index] ¦ {sum;np.sum;np.max;min}($array)
        ¦ ($array @ $array) ¦ {sum;max}($list) ¦ ($test + $test) ¦ ($test + $test)
        ¦ (1 * ~($test | np.False_)) ¦ np.{abs;sign}($number) ¦ abs($number)
        ¦ ($number / {2;4;($small * 2 if $test else np.float64(2))}) ¦ $matrix[$index][$index]
        ¦ $matrix.sum() ¦ $rows[{0;-1}][$index] ¦ np.sum(sum($rows) + 1) ¦ $record.level ¦ sum($items)
        ¦ ($number or $number) ¦ A[arrays[{0;1}]].sum() ¦ int((~image)[$index]) ¦ (image * image)[$index]
        ¦ (1 * ($record == $record)) ¦ np.sum(sum(@unit.u for @unit in self.peers{; if $Test}) + 1)
        ¦ sum(self.{wave;g;inp}) ¦ rng.integers(4)""",
    test="($number {<;>=;==} $number) ¦ ($array > $number).any() ¦ ($test {and;or} $test) ¦ (not $test)",
    array="""($array {+;-;*} {$array;$number}) ¦ $array[{::-1;:}] ¦ $array[{::-1;:}] ¦ $array.copy()
        ¦ $matrix[$index] ¦ $matrix[:, $index] ¦ np.{asarray;array;ravel;cumsum;sort;abs}($array)
        ¦ $array.reshape({-1;3}) ¦ np.clip($array, {None, None;-1.0, 1.0}) ¦ $array[idx]
        ¦ $matrix.reshape(-1)[{:3;::3}] ¦ ($array if $test else $array) ¦ $rows[{0;-1}]
        ¦ ($matrix @ $array) ¦ $matrix.sum(axis={0;1}) ¦ np.array($list, float) ¦ np.cross($array, $array)
        ¦ $unit.u ¦ {$rare;$place;$place;$place} ¦ np.where($array > 0, $array, $number)
        ¦ layer[(0,) * len(layer.shape)].u # scripted""",
    rare="np.cross($matrix, $array)[$index] ¦ np.linspace($array, $array, 3)[$index]",
    place="$array ¦ $array[{::-1;:}] ¦ $rows[{0;-1}] ¦ np.{asarray;ravel}($array) ¦ $matrix[:, $index]",
    matrix="""$matrix.T ¦ $matrix[::-1] ¦ $matrix.copy() ¦ ($matrix {+;*} {$array;$number})
        ¦ np.array([$array, $array, $array])""",
    list="""[$number, $number, $number] ¦ [$Number for @number in $array] ¦ list($array) ¦ $list[:]
        ¦ ([$number] * 3) ¦ $array.tolist()""",
    rows="""[$matrix[@index] for @index in range({3;len(A)})] ¦ [M[@index] for @index in range(len(M))]
        ¦ [@array {* 2;+ z} for @array in $matrix] ¦ [@array for @array in M] ¦ list($rows)
        ¦ [$array for _ in range(2)] ¦ [self.peers[@index].u for @index in range(2)]""",
    items="""$array ¦ $list ¦ ($Number for @number in $array) ¦ ($Number for @index in range(3))
        ¦ (A[@index] * 2 for @index in range(len(A))) ¦ ($Number for @number in $array if $Test)
        ¦ (rng.integers(9) for _ in range({2;20})) ¦ map(abs, $array) ¦ reversed($array)""",
    record="Signal($small, 1.0 * $number) ¦ $unit.sig",
    anything="$number ¦ $number ¦ $test ¦ $array.copy() ¦ $list",
    store="""z = 1.0 * $number ¦ z += $number ¦ z += $number ¦ self.{x;y} {=;+=} $number
        ¦ self.y = $number ¦ {A;self.u;part;vector;M[$index]}[$index] {=;+=} $number ¦ $place[$index] += 1
        ¦ A[:] = $array ¦ A[1:] {=;+=} $array[:-1] ¦ M[{$index;:, $index}] {= 1 *;+=} $array
        ¦ self.{u;s} {=;=;+=} $array ¦ self.u = $array ¦ self.u, self.s = {self.s, self.u;$array, $array}
        ¦ A[idx] = $array ¦ idx[idx] = {np.arange(3);idx[::-1]} ¦ self.sig = $record
        ¦ $record.level {=;+=} $number ¦ $unit.u {=;+=} $array # through ¦ self.g = self.wave * $number
        ¦ self.out += 1 ¦ layer.{x;y} {=;+=} {$number;layer.y;layer.x;layer.x * 2} # scripted
        ¦ layer.u {=;+=} $array # scripted
        ¦ layer.x, layer.y = layer.y{;.copy()}, layer.x{;.copy()} # scripted ¦ layer.step() # calls
        ¦ layer.step() # calls""",
    callee="""self.x += 1 ¦ self.u = self.u + self.x ¦ self.sig.level += lead.level
        ¦ each -= self.u\nself.u += each ¦ A[0] += self.x ¦ self.sig = Signal(1, self.x)
        ¦ self.x += column.sum() / 64 ¦ self.u += vector""",
)

RULES["statement"] = [
    *["$store"] * 6,
    *["@array = $array\n$Block\n$Watch", "@array = $array\n@array {+=;*=} $number\n$Block\n$Watch"] * 2,
    *(
        f"@{kind} = ${kind}\n$Block\n$Watch"
        for kind in ("number", "number", "matrix", "list", "rows", "record")
    ),
    "@list = $list\n@list[$index] {=;+=} $Number\n$Block\nz += $Number + sum(@list)",
    "@matrix = $matrix\n@matrix[{$index;:, $index}] {= 1 *;+=} $Array\n$Block\n$Watch",
    *["@array = $array\n@array[$index] {=;+=} $Number\n$Block\n$Watch"] * 2,
    "@array = self.u\n$Block\nself.u = $Array\n$Block\nz += @array[$index]",
    "@record = $record\n$Block\nz += @record.level",
    "@array = $array\n@array2 = @array{;[:];.reshape(-1)}\n$Block\n@array2[0] += 1\nz += @array[0]",
    "@tall = $array.reshape(-1, 1)\n@tall *= 2\n$block",
    "@number = $number\nfor _ in range({2;len(A)}):\n    @number = $Number\nz += @number",
    "@array = $array\nfor _ in range({2;len(A)}):\n    @array2 = @array\n"
    "    @array = $Array\n    $Block\n$Watch",
    "@total = 0\nfor @array in $rows:\n    if $test:\n        @total += @array\nz += np.sum(@total + 1)",
    "@total = 0\nfor @unit in self.peers:\n    @total += @unit.u\n{z += np.sum(@total - 1);self.u = @total}",
    *["for @array in {$rows;$rows;$matrix}:\n    {@array += $number;$Block}"] * 2,
    "for @array in [@unit.u for @unit in self.peers]:\n    {@array += 1;z += @array[0];$Block}",
    "for @place, @number in {enumerate($items);zip(range(3), $items)}:\n"
    "    {A[(@place + 1) % 3] = @number;$Block}",
    "for @number, @number2 in zip($items, $items):\n    $Block",
    "for @unit in self.peers:\n    $Block",
    "@unit = {max;min}(self.peers, key=lambda other: other.x)\n$Block\nz += @unit.y",
    "for @record in self.sigs:\n    $Block",
    "@record = $record\n@pair = (@record, 1)\n$Block\nz += @pair[0].level",
    "if $test:\n    $block\nelse:\n    $block",
]
RULES["watch"] = ["z += $number", "z += $array[$index]", "z += sum($array)"]
RETURNS = [
    "self.y = z",
    "self.y = z",
    "return z",
    "self.y = z\nreturn 1.0 * $number",
    "self.y = z\nreturn $array",
]
