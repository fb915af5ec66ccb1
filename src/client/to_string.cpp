#include <redlock/error.hpp>
#include <redlock/inspection.hpp>
#include <redlock/once_per_period.hpp>
#include <redlock/options.hpp>

#include "io/text.hpp"

namespace redlock {

std::string to_string(Errc code) {
    switch (code) {
        case Errc::invalid_argument: return "invalid_argument";
        case Errc::unavailable: return "unavailable";
        case Errc::auth: return "auth";
        case Errc::tls: return "tls";
        case Errc::protocol: return "protocol";
        case Errc::misconfigured: return "misconfigured";
        case Errc::server: return "server";
        case Errc::conflict: return "conflict";
        case Errc::deadlock: return "deadlock";
        case Errc::lost: return "lost";
        case Errc::cancelled: return "cancelled";
        case Errc::forked: return "forked";
    }
    return std::to_string(static_cast<int>(code));
}

std::string to_string(ReleaseStatus status) {
    switch (status) {
        case ReleaseStatus::released: return "released";
        case ReleaseStatus::lost: return "lost";
        case ReleaseStatus::unknown: return "unknown";
    }
    return std::to_string(static_cast<int>(status));
}

std::string to_string(EventType type) {
    switch (type) {
        case EventType::requested: return "requested";
        case EventType::acquired: return "acquired";
        case EventType::busy: return "busy";
        case EventType::failed: return "failed";
        case EventType::renewed: return "renewed";
        case EventType::renewal_failed: return "renewal_failed";
        case EventType::lost: return "lost";
        case EventType::released: return "released";
        case EventType::not_holder: return "not_holder";
        case EventType::server_up: return "server_up";
        case EventType::server_down: return "server_down";
        case EventType::warning: return "warning";
        case EventType::callback_threw: return "callback_threw";
        case EventType::still_waiting: return "still_waiting";
    }
    return std::to_string(static_cast<int>(type));
}

std::string to_string(LockKind kind) {
    switch (kind) {
        case LockKind::none: return "none";
        case LockKind::mutex: return "mutex";
        case LockKind::recursive_mutex: return "recursive_mutex";
        case LockKind::readers: return "readers";
        case LockKind::semaphore: return "semaphore";
        case LockKind::once_per_period: return "once_per_period";
        case LockKind::foreign: return "foreign";
        case LockKind::once_for: return "once_for";
    }
    return std::to_string(static_cast<int>(kind));
}

std::string to_string(Severity severity) {
    switch (severity) {
        case Severity::ok: return "ok";
        case Severity::warning: return "warning";
        case Severity::error: return "error";
    }
    return std::to_string(static_cast<int>(severity));
}

std::string to_string(Delivery delivery) {
    switch (delivery) {
        case Delivery::in_turn: return "in_turn";
        case Delivery::at_once: return "at_once";
    }
    return std::to_string(static_cast<int>(delivery));
}

std::string to_string(Wait wait) {
    switch (wait) {
        case Wait::queue: return "queue";
        case Wait::backoff: return "backoff";
        case Wait::retry: return "retry";
    }
    return std::to_string(static_cast<int>(wait));
}

std::string to_string(OnCrash on_crash) {
    switch (on_crash) {
        case OnCrash::skip: return "skip";
        case OnCrash::retry: return "retry";
    }
    return std::to_string(static_cast<int>(on_crash));
}

std::string to_string(JobOutcome outcome) {
    switch (outcome) {
        case JobOutcome::ran: return "ran";
        case JobOutcome::done: return "done";
        case JobOutcome::running: return "running";
    }
    return std::to_string(static_cast<int>(outcome));
}

std::string to_string(const Event& event) {
    std::string line = to_string(event.type);
    const auto add_number = [&line](const char* field, std::uint64_t number) {
        if (number != 0) line.append(field).append(std::to_string(number));
    };
    if (!event.name.empty()) line += " " + detail::quote(event.name);
    if (!event.group.empty()) line += " group=" + detail::quote(event.group);
    add_number(" id=", event.id);
    add_number(" token=", event.token);
    if (const auto micros = event.elapsed.count() / 1000; micros > 0) {
        line += " elapsed=" + std::to_string(micros / 1000) + "." +
                std::to_string(1000 + micros % 1000).substr(1) + "ms";
    }
    if (event.type == EventType::released) line += " status=" + to_string(event.status);
    if (event.error) {
        line += " error=" + (event.error.category() == error_category()
                                 ? to_string(static_cast<Errc>(event.error.value()))
                                 : detail::quote(event.error.message()));
    }
    if (!event.server.empty()) line += " server=" + detail::printable(event.server);
    if (!event.message.empty()) line += ": " + detail::printable(event.message, SIZE_MAX);
    return line;
}

}  // namespace redlock
