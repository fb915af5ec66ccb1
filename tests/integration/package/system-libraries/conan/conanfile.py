"""Offers the system's hiredis or OpenSSL to Conan, as the --name that it is given."""

# Conan has no type annotations.
from conan import ConanFile  # type: ignore[import]

# For each name, what Conan Center's recipe calls it in CMake, and its libraries.
LIBRARIES = {
    "hiredis": ("hiredis", "hiredis::hiredis", ["hiredis"]),
    "openssl": ("OpenSSL", "OpenSSL::SSL", ["ssl", "crypto"]),
}


class SystemLibrary(ConanFile):  # type: ignore[misc]
    package_type = "static-library"

    def package_info(self) -> None:
        file_name, target, libraries = LIBRARIES[self.name]
        self.cpp_info.set_property("cmake_file_name", file_name)
        self.cpp_info.set_property("cmake_target_name", target)
        self.cpp_info.system_libs = libraries
        self.cpp_info.includedirs = []
        self.cpp_info.libdirs = []
