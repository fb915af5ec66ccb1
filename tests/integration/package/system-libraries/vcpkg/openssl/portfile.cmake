# An empty port, so that CMake finds the system's library.
set(VCPKG_POLICY_EMPTY_PACKAGE enabled)
