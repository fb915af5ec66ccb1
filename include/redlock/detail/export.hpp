#pragma once

// The library is built with hidden visibility, so only what carries this mark is exported.
#define REDLOCK_API __attribute__((visibility("default")))
