"""The processor and system that code is compiled for."""

import functools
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
    def yield_function(self) -> str:
        """The system's function that lets another thread have this core."""
        return "SwitchToThread" if "windows" in self.triple else "sched_yield"

    def machine(self) -> binding.TargetMachine:
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
        return binding.Target.from_triple(self.triple).create_target_machine(
            self.processor,
            self.features,
            3,
            "static" if self.triple.startswith("x86") else "default",
            jit=True,
        )


@functools.cache
def this_machine() -> Target:
    return Target(
        binding.get_process_triple(), binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    )
