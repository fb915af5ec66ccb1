#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace redlock {

/// A `std::function<void(Args...)>` that also takes callables which can only be moved. One
/// made from a null pointer, or from an empty `std::function`, is empty.
template <class... Args>
class Callback {
public:
    Callback() = default;
    Callback(std::nullptr_t) noexcept {}

    template <class F, class = std::enable_if_t<!std::is_same_v<F, Callback> &&
                                                std::is_invocable_v<F&, Args...>>>
    Callback(F callable)
        : target_{is_null(callable) ? nullptr : new Holder<F>{std::move(callable)}} {}

    explicit operator bool() const noexcept { return target_ != nullptr; }
    void operator()(Args... args) const { target_->call(std::forward<Args>(args)...); }

private:
    template <class F>
    static bool is_null(const F& callable) noexcept {
        if constexpr (std::is_pointer_v<F>) return callable == nullptr;
        return false;
    }
    template <class Signature>
    static bool is_null(const std::function<Signature>& callable) noexcept {
        return !callable;
    }

    struct Target {
        virtual ~Target() = default;
        virtual void call(Args... args) = 0;
    };

    template <class F>
    struct Holder final : Target {
        explicit Holder(F&& f) : callable(std::move(f)) {}
        void call(Args... args) override { callable(std::forward<Args>(args)...); }
        F callable;
    };

    std::unique_ptr<Target> target_;
};

}  // namespace redlock
