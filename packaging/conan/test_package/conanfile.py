"""Builds and runs a program with the package that `conan create` has just made."""

from pathlib import Path

# Conan has no type annotations.
from conan import ConanFile  # type: ignore[import]
from conan.tools.build import can_run  # type: ignore[import]
from conan.tools.cmake import CMake, cmake_layout  # type: ignore[import]


class RedlockTest(ConanFile):  # type: ignore[misc]
    settings = ("os", "arch", "compiler", "build_type")
    generators = ("CMakeDeps", "CMakeToolchain")

    def requirements(self) -> None:
        self.requires(self.tested_reference_str)

    def layout(self) -> None:
        cmake_layout(self)

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def test(self) -> None:
        if can_run(self):
            program = Path(self.cpp.build.bindir) / "test_package"
            version = self.dependencies["redlock"].ref.version
            self.run(f"./{program} {version}", env="conanrun")
