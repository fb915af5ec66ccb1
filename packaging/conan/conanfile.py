"""Packages the library of the checkout that this file is in, for Conan 2."""

import re
from pathlib import Path
from typing import Any, ClassVar

# Conan has no type annotations.
from conan import ConanFile  # type: ignore[import]
from conan.tools.build import check_min_cppstd  # type: ignore[import]
from conan.tools.cmake import (  # type: ignore[import]
    CMake,
    CMakeDeps,
    CMakeToolchain,
    cmake_layout,
)
from conan.tools.files import copy, rmdir  # type: ignore[import]

required_conan_version = ">=2.1"


class Redlock(ConanFile):  # type: ignore[misc]
    name = "redlock"
    description = "Distributed locks on Redis for C++17"
    license = "MIT"
    topics = ("redis", "lock", "mutex", "semaphore")
    package_type = "library"
    # Conan replaces these two with objects that have an attribute for each name.
    settings: Any = ("os", "arch", "compiler", "build_type")
    # There is no fPIC option, since the code is always position-independent.
    options: ClassVar[Any] = {"shared": [True, False], "with_tls": [True, False]}
    default_options: ClassVar = {"shared": False, "with_tls": True}

    def _checkout(self) -> Path:
        return Path(self.recipe_folder).parents[1]

    def set_version(self) -> None:
        header = (self._checkout() / "include/redlock/version.hpp").read_text()
        numbers = re.findall(r"#define REDLOCK_VERSION_[A-Z]+ (\d+)", header)
        self.version = ".".join(numbers)

    def export_sources(self) -> None:
        for pattern in ("CMakeLists.txt", "LICENSE", "cmake/*", "include/*", "src/*"):
            copy(self, pattern, self._checkout(), self.export_sources_folder)

    def layout(self) -> None:
        self.folders.root = "../.."
        cmake_layout(self)

    def requirements(self) -> None:
        self.requires("hiredis/[>=0.14 <2]")
        if self.options.with_tls:
            self.requires("openssl/[>=1.1.1 <4]")

    def validate(self) -> None:
        check_min_cppstd(self, 17)

    def generate(self) -> None:
        toolchain = CMakeToolchain(self)
        toolchain.cache_variables.update(
            REDLOCK_TLS=bool(self.options.with_tls),
            REDLOCK_BUILD_TESTS=False,
            REDLOCK_BUILD_EXAMPLES=False,
            REDLOCK_BUILD_EXTRAS=False,
        )
        toolchain.generate()

        dependencies = CMakeDeps(self)
        # Otherwise OpenSSL 3 would not answer a search for 1.1.1 or later.
        dependencies.set_property(
            "openssl", "cmake_config_version_compat", "AnyNewerVersion"
        )
        dependencies.generate()

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self) -> None:
        package = Path(self.package_folder)
        CMake(self).install()
        copy(self, "LICENSE", self.source_folder, package / "licenses")
        # Conan writes its own files for CMake and pkg-config.
        for folder in ("lib/cmake", "lib/pkgconfig", "share"):
            rmdir(self, package / folder)

    def package_info(self) -> None:
        self.cpp_info.libs = ["redlock"]
        if self.settings.os == "Linux":
            self.cpp_info.system_libs = ["pthread", "dl"]
