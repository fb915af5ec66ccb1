#pragma once

#include <unistd.h>

#include <pybind11/pybind11.h>

namespace redlock::python {

/// Lets other Python threads run for as long as it exists.
///
/// While the interpreter exits, Python before 3.14 ends a daemon thread that asks for the GIL by
/// unwinding it, which aborts the program inside pybind11's guard. Here the thread sleeps instead.
class WithoutGil {
public:
    WithoutGil() = default;
    WithoutGil(const WithoutGil&) = delete;
    WithoutGil& operator=(const WithoutGil&) = delete;
    ~WithoutGil() noexcept(false) { restore(thread_); }

private:
    struct SleepIfUnwound {
        ~SleepIfUnwound() {
            while (!returned) pause();
        }
        bool returned = false;
    };

    static void restore(PyThreadState* thread) {
        SleepIfUnwound guard;
        PyEval_RestoreThread(thread);
        guard.returned = true;
    }

    PyThreadState* const thread_ = PyEval_SaveThread();
};

template <class Call>
auto without_gil(const Call& call) {
    const WithoutGil unlocked;
    return call();
}

}  // namespace redlock::python
