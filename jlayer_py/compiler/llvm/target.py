"""The processor and system that code is compiled for."""

import functools
import os
from dataclasses import dataclass

from llvmlite import binding


@dataclass(frozen=True)
class Target:
    triple: str
    processor: str = ""
    features: str = ""

    @property
    def has_fma(self) -> bool:
        return not self.triple.startswith("x86") or "+fma" in self.features.split(",")

    @property
    def vector_bits(self) -> int:
        """The width of a SIMD register."""
        features = self.features.split(",")
        return 512 if "+avx512bw" in features else 256 if "+avx2" in features else 128

    @property
    def yield_function(self) -> str:
        """The system's function that lets another thread have this core."""
        return "SwitchToThread" if "windows" in self.triple else "sched_yield"

    def machine(self) -> binding.TargetMachine:
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
        return binding.Target.from_triple(self.triple).create_target_machine(
            self.processor,
            # AMD's processors gather more slowly than they load one number after another.
            self.features + ",+prefer-no-gather" * self.processor.startswith("znver"),
            3,
            "static" if self.triple.startswith("x86") else "default",
            jit=True,
        )


@functools.cache
def this_machine() -> Target:
    features = binding.get_host_cpu_features()
    if os.environ.get("JLAYER_AVX512") == "0":
        features.update({name: False for name in features if name.startswith(("avx512", "avx10", "evex"))})
    return Target(binding.get_process_triple(), binding.get_host_cpu_name(), features.flatten())
