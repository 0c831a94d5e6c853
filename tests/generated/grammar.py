"""The compiled language, as templates. A rule's alternatives are separated by `¦`.

`$int` is a hole for that rule, and `{a;b}` is a choice. `@int` is a new variable of that kind, the same
throughout its template; only holes written with a capital, such as `$Int`, can see it. A template is left
out unless the case has every field, argument and local that it names.

Every rule but `rough` gives the same bits on every engine. A `rough` float may be regrouped or come from
a library function, so it goes only into a field that nothing reads.
"""


def rules(**texts):
    return {name: [part.strip() for part in text.split("¦")] for name, text in texts.items()}


def _vectors(text):
    """`text` for vectors of a fixed size (`ivec`, `fvec`), and again for those with one value a link."""
    return f"{text} ¦ {text.replace('vec', 'links')}"


#: What a hole becomes when there is no depth left.
LEAVES = rules(
    int="""$small ¦ self.a ¦ self.a ¦ self.b ¦ self.b ¦ self.c ¦ t ¦ t ¦ n ¦ q ¦ LIMIT ¦ self.sig.val
        ¦ self.ix[{0;-1}] ¦ len(self.near) ¦ self.v[{0;-1}] ¦ int(self.mood) ¦ table[{0;-2;4}]
        ¦ {$small;$small;$edge}""",
    float="""$real ¦ self.x ¦ self.x ¦ self.y ¦ self.y ¦ z ¦ z ¦ r ¦ p ¦ GAIN ¦ self.eta ¦ self.sig.level
        ¦ self.u[{0;-1}] ¦ LEVELS[{1;-1}]""",
    bool="($int {<;>;<=;!=} $int) ¦ ($float {<;>=} $float) ¦ self.on ¦ self.on ¦ ok ¦ (self.mood == $mood)",
    small="1 ¦ 0 ¦ 2 ¦ 3 ¦ (-1) ¦ 7 ¦ (-4) ¦ 10",
    edge="""127 ¦ 128 ¦ (-128) ¦ 255 ¦ 32767 ¦ 2147483647 ¦ (-2147483648) ¦ 4294967296 ¦ 63 ¦ 64
        ¦ 9007199254740993 ¦ 4611686018427387904 ¦ 9223372036854775807 ¦ (-9223372036854775808)""",
    real="0.5 ¦ 1.0 ¦ 0.0 ¦ (-1.5) ¦ 0.1 ¦ 2.0 ¦ 3.25 ¦ {(-0.0);1e-300;1e300;math.inf;math.nan;math.pi}",
    mood="Mood.LOW ¦ Mood.CALM ¦ Mood.HIGH ¦ Mood.WILD",
    ivec="self.v",
    fvec="self.u",
    ilinks="self.near ¦ self.near ¦ self.w ¦ self.out ¦ self.peers.a ¦ self.sigs.val",
    flinks="""self.wave ¦ self.wave ¦ self.g ¦ self.peers.x ¦ self.sigs.level
        ¦ partners(self.near).y ¦ partners(self.out).x""",
    unit="self",
    signal="self.sig ¦ Signal($small, $real)",
    statement="$store",
)

RULES = rules(
    int="""($int {+;-;*} $int) ¦ ($int {+;-;*} $int) ¦ ($int {+;-;*} $int) ¦ ($int {//;%} $divisor)
        ¦ ($int {//;%} $divisor) ¦ ($int {&;|;^} $int) ¦ ($int {<<;>>} $count) ¦ ({-;~;+}$int)
        ¦ ($int ** {2;3;0;($int % 4)}) ¦ abs($int) ¦ {min;max}($int, $int{;, $int})
        ¦ ($int if $bool else $int) ¦ ($int {and;or} $int) ¦ ($bool {+;-;*} {$int;$bool})
        ¦ {int;round;math.floor;math.ceil;math.trunc}($float) ¦ divmod($int, $divisor)[{0;1}]
        ¦ ($int, $int, $int)[{0;-1;$int % 3}] ¦ math.{gcd;lcm}($int, $int) ¦ $loop_int ¦ $loop_int
        ¦ math.{isqrt(abs($int));factorial($int % 22);comb($int % 70, $int % 40);perm($int % 30, $int % 15)}
        ¦ int(np.{abs;sign;square;negative}($int)) ¦ int(np.{minimum;maximum}($int, $int))
        ¦ int(np.{clip($int, -3, $int);where($bool, $int, $int)})
        ¦ table[{$int % 5;$int % 10 - 5;$int % 5;$int}] ¦ rows[$int % 2][$int % 3] ¦ tally[$int % 4]
        ¦ (self.mood {+;*} $int) ¦ mix($int, $float) ¦ mix($int, {second=$float;0.5}) ¦ $unit.gauge($int)
        ¦ $unit.{a;b} ¦ $unit.ix[0] ¦ $unit.v[-1] ¦ $unit.charge ¦ $signal.val
        ¦ int(rng.{integers(5);integers(-3, 1 + abs($int));poisson(2.5);binomial(9, 0.3);choice(4)})
        ¦ self.luck.{integers(5);integers(-3, 1 + abs($int) % 1000);choice(4);choice(table)}
        ¦ (self.peers[$int % len(self.peers)].a if len(self.peers) else 0)""",
    loop_int="""sum($Int for @int in $ints{; if $Bool}) ¦ {min;max}(($Int for @int in $ints), default=$int)
        ¦ sum($Bool for @float in $floats) ¦ sum($Int for @unit in self.peers{; if $Bool})
        ¦ sum($Int for @unit in partners(self.inp)) ¦ sum($Int for @unit in partners(self.near))
        ¦ sum($Int for @signal in self.sigs) ¦ {min;max}($ints) ¦ sum($ints{;, $int})
        ¦ max($ints, key=lambda @int: $Int, default=0) ¦ sum([$Int for @int in $ints]) ¦ """
    + _vectors("""int(np.{sum;sum;max;min;argmin;argmax;count_nonzero}($ivec)) ¦ ($ivec @ $ivec)
        ¦ int($ivec.{sum;max;argmin}()) ¦ int(np.{argmin;argmax}($fvec)) ¦ int(np.dot($ivec, $ivec))
        ¦ int(($fvec {<;>=} {$float;$fvec}).sum()) ¦ $ivec[{0;-1;$int % 2;$int}]
        ¦ sum(@int * @int2 for @int, @int2 in zip($ivec, $ivec))"""),
    divisor="{2;3;4;7;(-2);(-3);(-1)} ¦ ($int or {1;-5}) ¦ (abs($int) + 1) ¦ ($int | 1) ¦ $int",
    count="{0;1;3;8} ¦ ($int & 7) ¦ ($int % 5) ¦ {31;62;64;abs($int);$int}",
    float="""($float {+;-;*} $float) ¦ ($float {+;-;*} $float) ¦ ($float {+;-;*} $int) ¦ ($int {+;-;*} $float)
        ¦ ($float {/;/;//;%} {($float or 2.0);(abs($float) + 0.5);$float;$divisor}) ¦ ($int / $divisor)
        ¦ (-$float) ¦ {abs;math.fabs}($float) ¦ {min;max}($float, $float) ¦ float({min;max}($small, $float))
        ¦ ($float if $bool else $float) ¦ ($float {and;or} $float) ¦ float({$int;$bool}) ¦ ($bool * $float)
        ¦ math.sqrt({abs($float);abs($int);abs($float);$float}) ¦ math.fmod($float, {2.0;-0.75;$float})
        ¦ math.modf($float)[{0;1}] ¦ math.copysign($float, max(-9.0, $float) or 1.0)
        ¦ float(np.{abs;sign;floor;ceil;rint;sqrt;square}($float))
        ¦ float(np.{minimum;maximum;divide;heaviside}($float, $float)) ¦ float(np.abs($float) / $float)
        ¦ float(np.{clip($float, -1.0, $float);where($bool, $float, $int)}) ¦ LEVELS[$int % 3]
        ¦ $unit.{x;y} ¦ $signal.level ¦ {min;max}(($Float for @float in $floats), default=$float)
        ¦ rng.{random();random();normal();uniform(-1.0, 2.0);normal($float, 2.0)}
        ¦ self.luck.{random();random();uniform(-1.0, 2.0)} ¦ rng.exponential(abs($float))
        ¦ """
    + _vectors("float(np.{max;min}($fvec)) ¦ $fvec[{0;-1;$int % 2}]"),
    bool="""($int $compare $int) ¦ ($int $compare $int) ¦ ($float $compare $float) ¦ ($int $compare $float)
        ¦ ($float $compare {$int;$real}) ¦ ($int {<;<=} $int {<;!=} $int) ¦ (not {$bool;$int;$float})
        ¦ ($bool {and;or} $bool) ¦ ($bool {&;|;^;==} $bool) ¦ bool({$int;$float})
        ¦ ($int {in;not in} {(1, 2, $int);range(3);$ints}) ¦ (($int, $int) $compare ($int, $int))
        ¦ math.{isnan;isinf;isfinite}($float) ¦ math.isclose($float, $float) ¦ (self.mood {is;is not;<} $mood)
        ¦ {any;all}($Bool for {@int in $ints;@int in $ints}) ¦ {any;all}($Bool for @float in $floats)
        ¦ $unit.on ¦ """
    + _vectors("bool(np.{any;all}($ivec $compare {$int;$ivec})) ¦ bool(($fvec > $float).{any;all}())"),
    compare="< ¦ > ¦ <= ¦ >= ¦ == ¦ !=",
    ints="""range({3;12;$int % 5;$int % 40}) ¦ range($int % 7, {-2, -1;9, 2;-4, -3;20}) ¦ ($int, $int)
        ¦ table ¦ rows[$int % 2] ¦ self.inp ¦ self.inp ¦ self.ix ¦ """
    + _vectors("$ivec ¦ $ivec ¦ $ivec ¦ $ivec[{1:;:-1;::2;::-1}] ¦ reversed($ivec)"),
    floats="($float, $float) ¦ LEVELS ¦ " + _vectors("$fvec ¦ $fvec ¦ $fvec"),
    signal="Signal($int % 100, $float) ¦ Signal(level=$float)",
    rough="""math.{sin;cos;tanh;atan;erf;exp;expm1;sinh;cosh;tan;asinh;degrees}($float)
        ¦ math.{sin;cos;tanh;exp}($float) ¦ math.{log;log2;log10;log1p;acosh}({abs($float) + 1;$float;$int})
        ¦ math.{asin;acos;atanh}({$float % 1.0;$float}) ¦ math.{hypot;pow}({abs($float);$float}, $float)
        ¦ (abs($float) ** {$float;0.5;-1.5}) ¦ ($float ** {2;3;-1;($int % 7)}) ¦ ($divisor ** -2)
        ¦ np.{sin;cos;tanh;exp;log;arctan;log1p;arcsin}($float) ¦ np.{hypot;power}($float, $float)
        ¦ self.luck.{normal();normal($float, 2.0);exponential($float)}
        ¦ math.{gamma($float);lgamma(abs($float) + 3)}
        ¦ (1 / (1 + math.exp(-$float))) ¦ sum($Float for @float in $floats) ¦ """
    + _vectors("""np.{sum;mean;std;var;linalg.norm}({$fvec;$ivec * 0.5}) ¦ ($fvec @ {$fvec;$ivec})
        ¦ np.{sin;cos;tanh;exp}($fvec).sum() ¦ np.mean($ivec)"""),
    store="""self.{a;b} = $fitting ¦ self.{a;b} = $fitting ¦ self.c = $fitting ¦ self.{a;b} {+;-;^;//;%}= $int
        ¦ self.{x;y} = {$float;$float;$int} ¦ self.{x;y} = $float ¦ self.{x;y} {+;-;*}= $float
        ¦ self.on = $bool ¦ self.rough = $rough ¦ self.rough = $rough ¦ t = $int ¦ t {+;+;-;*;|;&}= $int
        ¦ t += $int ¦ z = $float ¦ z {+;+;-;*}= $float ¦ ok = $bool ¦ self.a, self.b = self.b % 99, $fitting
        ¦ t, z = $int, $float ¦ self.mood = {$mood;Mood($int % 3 - 1);$int % 2;Mood($int)}
        ¦ self.sig = $signal ¦ self.sig.{val = $fitting;level += $float} ¦ tally[$int % 4] {=;+=} $int
        ¦ self.v[{0;-1;$int % len(self.v);$int}] {=;+=} $fitting ¦ self.u[$int % len(self.u)] {=;-=} $float
        ¦ self.v {=;+=;-=} {$ivec;$ivec % 50} ¦ self.u {=;+=;*=} {$fvec;$ivec} ¦ self.{v;u} *= $small
        ¦ self.w {=;+=;-=} {$ilinks;$ilinks % 50} ¦ self.g {=;+=;-=} {$flinks;$ilinks}
        ¦ self.v[1:] = self.v[:-1] ¦ self.out {=;+=} $ilinks % 50 ¦ self.nudge($int)
        ¦ self.a = (sum(self.near) + $int) % 100 ¦ self.x = max(self.wave, default=$float) - $float
        ¦ self.a = sum(@unit.a for @unit in self.peers) % 9
        ¦ self.sig.val = sum(@signal.val for @signal in self.sigs) % 9
        ¦ self.near = $ilinks % 50 # through ¦ self.wave {=;+=} $flinks # through
        ¦ self.peers.a {=;+=} $ilinks % 50 # through ¦ self.sigs.level {=;+=} $flinks # through
        ¦ partners(self.out).a {=;+=} $ilinks % 50 ¦ partners(self.near).x += $float # through
        ¦ $unit.{a = $fitting;x += $float} # through""",
    fitting="$int % {100;7;128} ¦ max(0, min($int, 127)) ¦ $int & 63 ¦ {$int;$int;$int;$bool;$float // 1}",
    result="""$int ¦ $int ¦ $float ¦ $bool ¦ ($int, $int) ¦ ($float, $float, $float) ¦ $signal
        ¦ $ivec ¦ $fvec ¦ $flinks""",
)
for _family in ("vec", "links"):
    RULES |= {
        name + _family: rules(rule=text.replace("vec", _family))["rule"]
        for name, text in {
            "i": """($ivec {+;-;*} {$ivec;$int}) ¦ ($int {-;*} $ivec) ¦ ($ivec {//;%} {3;-2;4}) ¦ (-$ivec)
                ¦ ($ivec {&;^} $int) ¦ np.{abs;sign;square;cumsum}($ivec) ¦ $ivec.copy()
                ¦ np.{minimum;maximum}($ivec, {$ivec;$int}) ¦ np.where($ivec > $int, $ivec, $int)
                ¦ np.clip($ivec, -5, 5)""",
            "f": """($fvec {+;-;*;/} {$fvec;$float;$ivec}) ¦ ($float {-;*} {$fvec;$ivec}) ¦ (-$fvec)
                ¦ ($ivec / {2;$ivec}) ¦ np.{abs;sign;floor;sqrt;square}($fvec) ¦ ($fvec {//;%} $float)
                ¦ np.{minimum;maximum}($fvec, {$fvec;$float}) ¦ np.where($fvec < $float, $float, $fvec)""",
        }.items()
    }

RULES["statement"] = [
    *["$store"] * 14,
    *["$branch"] * 4,
    *["$loop"] * 7,
    *["$binding"] * 2,
    "if $bool:\n    $return",
    "if $bool:\n    {break;continue} # looping",
    "{if $int == 7:\n    raise $error;assert $bool or $int != 3} # raising",
]
RULES["branch"] = [
    *["if $bool:\n    $block", "if {$bool;$int;$float}:\n    $block\nelse:\n    $block"] * 2,
    "if $bool:\n    $block\nelif $bool:\n    $block\nelse:\n    $block",
    # The ranges that a comparison proves must not outlive it.
    "@int = $int\nif @int $compare {$small;$edge;$int}:\n    $Block\nelse:\n    $Block",
    "@float = $float\nif {;not }@float $compare $real:\n    $Block\nelse:\n    $Block",
    "match $int % 5:\n    case 0:\n        $block\n    case 1 | 3:\n        $block\n"
    "    case @int if $Bool:\n        $Block",
    "match self.mood:\n    case Mood.LOW:\n        $block\n"
    "    case {Mood.HIGH | Mood.WILD;_}:\n        $block",
    "match ($int % 2, $bool):\n    case (0, True):\n        $block\n    case (@int, _):\n        $Block",
]
RULES["loop"] = [
    *["for @int in $ints:\n    $Body", "for @float in $floats:\n    $Body"] * 2,
    "for @int in $ints:\n    $Body\nelse:\n    $block",
    "for @int in $ints:\n    t += $Int",
    "for @int in range({12;$int % 40}):\n    if $Bool:\n        break\nelse:\n    $return\nt = @int",
    "for @int, @float in {enumerate($floats);zip($ints, $floats)}:\n    $Body",
    "@count = $int % 6\nwhile @count > 0{; and $bool}:\n    @count -= 1\n    $body",
    "@count = 0\nwhile True:\n    @count += 1\n    if @count > 3:\n        break\n    $body",
    "@count = 0\nfor @float in $floats:\n    @count += $Float\nself.y = @count",
    *["for @unit in self.peers:\n    $Body", "for @signal in self.sigs:\n    $Body"] * 2,
    "for @signal in self.sigs:\n    @signal.val = $Fitting # through",
    *(
        f"for @int in range(len(self.{name})):\n    @{kind}2 = self.{other}[@int]\n    "
        f"self.{name}[@int] {{=;+=}} ${'Fitting' if kind == 'int' else 'Float'}{note}{{;\n    $Body}}"
        for name, other, kind, note in [
            ("v", "v", "int", ""),
            ("u", "u", "float", ""),
            ("w", "near", "int", ""),
            ("g", "wave", "float", ""),
            ("out", "out", "int", ""),
            ("inp", "inp", "int", ""),
            ("near", "near", "int", " # through"),
        ]
    ),
    "for @int in range(1, len(self.v)):\n    self.v[@int] = (self.v[@int - 1] + $Int){; % 100}",
    "for @int in range(len(self.near)):\n    t += self.w[@int] * self.near[@int]",
]
RULES["binding"] = [
    *(f"@{kind} = ${kind}\n$Block" for kind in ("int", "float", "bool", "ivec", "fvec", "ilinks", "flinks")),
    "@signal = $signal\n$Block",
    "@int, (@float, @bool) = $int, ($float, $bool)\n$Block",
    "if (@int := $int) > $int:\n    $Block",
    "if $bool or $bool:\n    @int = $int\n$Block",
    "assert $bool or $bool or $int != 3{;, 'no'}",
]
RULES["error"] = ["ValueError('seven')", "KeyError", "ArithmeticError(1)"]

RULES["script"] = [
    "layer.step()",
    "for _ in range({2;3}):\n    layer.step()\n    $chore",
    "$chore\nlayer.step()\n$chore",
    "while t < 2:\n    t += 1\n    layer.step()\n    if $question:\n        break",
]
RULES["chore"] = rules(
    rule="""t += int(layer.{a;b}.{sum;max;min;argmax;argmin}()) ¦ t += int((layer.x > $real).sum())
        ¦ layer.{a;b} = {$small % 9;layer.b % 5;abs(layer.a - layer.b) % 100} ¦ t += $question
        ¦ layer.{x;y} {=;+=;*=} {$real;layer.y * 0.5;layer.a - layer.x} ¦ t += int(layer.x.argmax())
        ¦ t += int(layer.step().{sum;max;argmin}()) # counts ¦ layer.b = layer.step() % 100 # counts
        ¦ held = layer.a.copy()\nlayer.step()\nt += int((held != layer.a).sum())"""
)["rule"]
RULES["question"] = ["bool((layer.a {>;==} $small).{any;all}())", "bool(layer.x.{max;min}() > $real)"]
