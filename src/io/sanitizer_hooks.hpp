#pragma once

// The build puts this before each source file of the library.
//
// A program under ThreadSanitizer may use a library that was built without it. The sanitizer then
// sees who frees a shared object, but not the reference count that makes that safe, and reports a
// race. So libstdc++'s hooks in `shared_ptr` tell it. In any other program both functions are null.

#ifdef __ELF__
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::weak]] void __tsan_release(void* address);
extern "C" [[gnu::weak]] void __tsan_acquire(void* address);

#define _GLIBCXX_SYNCHRONIZATION_HAPPENS_BEFORE(address) \
    (__tsan_release != nullptr ? __tsan_release(address) : void())
#define _GLIBCXX_SYNCHRONIZATION_HAPPENS_AFTER(address) \
    (__tsan_acquire != nullptr ? __tsan_acquire(address) : void())
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
#endif
