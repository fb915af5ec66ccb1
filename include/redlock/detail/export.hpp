#pragma once

// The library is built with hidden visibility, so only what carries this mark is exported.
#define REDLOCK_API __attribute__((visibility("default")))

// libstdc++'s debug mode changes the layout of containers, and a function's symbol does not name
// its result's type. So a struct that has a container, or is returned in one, carries this mark.
// A program that would misread it then fails to link, and the missing symbol says why.
#ifdef _GLIBCXX_DEBUG
#define REDLOCK_CONTAINER_ABI __attribute__((abi_tag("needs_redlock_built_with_GLIBCXX_DEBUG")))
#else
#define REDLOCK_CONTAINER_ABI
#endif
