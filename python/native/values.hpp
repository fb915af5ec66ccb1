#pragma once

// Options from Python, and reports to it.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "../../src/c/binding.hpp"

namespace redlock::python {

namespace py = pybind11;
using namespace py::literals;
using Seconds = std::chrono::duration<double>;
using std::chrono::milliseconds;

[[noreturn]] inline void refuse_value(const std::string& what, const char* wanted) {
    throw Error{Errc::invalid_argument, what + " must be " + wanted};
}

inline Seconds seconds_of(py::handle time, const std::string& what) {
    const bool is_number = py::isinstance<py::float_>(time) || py::isinstance<py::int_>(time);
    if (!is_number && !py::hasattr(time, "total_seconds")) {
        throw py::type_error{what + " must be a number of seconds or a timedelta"};
    }
    const double seconds = py::float_{is_number ? py::reinterpret_borrow<py::object>(time)
                                                : time.attr("total_seconds")()};
    if (!(seconds >= 0)) refuse_value(what, "zero or more seconds");
    return Seconds{seconds};
}

inline milliseconds milliseconds_of(py::handle time, const std::string& what) {
    // The cap keeps the cast in range, and is beyond what any option allows.
    return std::chrono::round<milliseconds>(std::min(seconds_of(time, what), Seconds{1e12}));
}

template <class Field>
void assign(Field& field, const std::string& name, py::handle value) {
    if constexpr (std::is_same_v<Field, milliseconds>) {
        field = milliseconds_of(value, name);
    } else if constexpr (std::is_same_v<Field, Wait>) {
        if (!py::isinstance(value, py::module_::import("redlockpp._types").attr("Wait"))) {
            throw py::type_error{"wait must be a redlockpp.Wait; to limit the wait, give timeout"};
        }
        field = static_cast<Wait>(value.attr("value").cast<int>());
    } else {
        py::detail::make_caster<Field> caster;
        if (!caster.load(value, false)) {
            throw py::type_error{name +
                                 (std::is_same_v<Field, std::string> ? " must be a str"
                                  : std::is_same_v<Field, bool>      ? " must be True or False"
                                                                : " must be an int, from 0 up")};
        }
        field = py::detail::cast_op<Field>(std::move(caster));
    }
}

template <class Options = LockOptions>
Options read_options(const py::dict& given) {
    Options options;
    for (const auto& entry : given) {
        const auto name = entry.first.cast<std::string>();
        binding::set_option(options, name, [&](auto& field) { assign(field, name, entry.second); });
    }
    return options;
}

/// Other languages may store any bytes. Those that are no UTF-8 become lone surrogates.
inline py::object to_python(const std::string& text) {
    return py::bytes{text}.attr("decode")("utf-8", "surrogateescape");
}

inline py::object to_python(const std::optional<milliseconds>& time) {
    return time ? py::cast(Seconds{*time}.count()) : py::none{};
}

inline py::object type_named(const char* name) {
    return py::module_::import("redlockpp._types").attr(name);
}

inline py::object to_python(const HolderInfo& holder) {
    return type_named("HolderInfo")(
        "label"_a = to_python(holder.label), "age"_a = to_python(holder.age),
        "time_left"_a = to_python(holder.time_left), "depth"_a = holder.depth,
        "pooled"_a = holder.pooled, "servers"_a = holder.servers, "note"_a = to_python(holder.note),
        "weight"_a = holder.weight, "token"_a = holder.token,
        "service"_a = to_python(holder.service), "unconfirmed"_a = holder.unconfirmed);
}

inline py::object to_python(const Finding& finding) {
    return type_named("Finding")(
        "severity"_a = type_named("Severity")(static_cast<int>(finding.severity)),
        "check"_a = finding.check, "server"_a = to_python(finding.server),
        "message"_a = to_python(finding.message), "mend"_a = to_python(finding.mend));
}

inline py::object to_python(const WaiterInfo& waiter) {
    return type_named("WaiterInfo")("label"_a = to_python(waiter.label),
                                    "service"_a = to_python(waiter.service),
                                    "age"_a = Seconds{waiter.age}.count());
}

inline py::object to_python(const Deadlock::Step& step) {
    return type_named("DeadlockStep")(
        "holder"_a = to_python(step.holder), "holds"_a = to_python(step.holds),
        "waits_for"_a = to_python(step.waits_for), "waited"_a = Seconds{step.waited}.count());
}

inline py::object to_python(const LockInfo& lock);
inline py::object to_python(const Deadlock& deadlock);

template <class Item>
py::object to_python(const std::vector<Item>& items) {
    py::list list;
    for (const Item& item : items) list.append(to_python(item));
    return std::move(list);
}

inline py::object to_python(const LockInfo& lock) {
    return type_named("LockInfo")("name"_a = to_python(lock.name),
                                  "kind"_a = type_named("LockKind")(static_cast<int>(lock.kind)),
                                  "holders"_a = to_python(lock.holders),
                                  "waiters"_a = to_python(lock.waiters), "permits"_a = lock.permits,
                                  "done_for"_a = to_python(lock.done_for),
                                  "queue"_a = to_python(lock.queue));
}

inline py::object to_python(const Deadlock& deadlock) {
    return type_named("Deadlock")(to_python(deadlock.steps));
}

}  // namespace redlock::python
