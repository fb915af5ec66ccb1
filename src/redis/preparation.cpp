#include "redis/preparation.hpp"

namespace redlock::detail {

Preparation::Preparation(Runtime& runtime, const Dialling& dialling, Done done)
    : runtime_{runtime}, dialling_{dialling}, done_{std::move(done)} {}

void Preparation::start(const Endpoint& endpoint) {
    active_ = true;
    endpoint_ = endpoint;
    lookup_.reset();
    credentials_.reset();
    tls_is_current_ = dialling_.tls == nullptr;
    // The lookup comes first: a provider is not asked for a server that cannot be found.
    runtime_.look_up(endpoint, [this, alive = std::weak_ptr{self_}, endpoint](const Lookup& found) {
        if (alive.expired() || !active_ || lookup_ || !(endpoint == endpoint_)) return false;
        lookup_ = found;
        on_step(found.failure);
        return true;
    });
}

void Preparation::on_step(const std::optional<Failure>& failure) {
    if (!active_) return;
    if (!failure) {
        if (!lookup_) return;
        if (!tls_is_current_) return load_tls();
        if (!dialling_.credentials_provider) credentials_ = dialling_.credentials;
        if (!credentials_) return ask_credentials();
    }
    active_ = false;
    done_(failure);
}

template <class Value, class Work, class Keep>
void Preparation::run_step(bool Preparation::*under_way, Runtime::Thread thread, Work work,
                           Keep keep) {
    if (this->*under_way) return;
    const auto result = std::make_shared<std::pair<Value, std::optional<Failure>>>();
    const auto catching = [result, step = std::move(work)] {
        try {
            result->first = step();
        } catch (const Error& error) {
            result->second = Failure{error.errc(), error.what()};
        }
    };
    try {
        runtime_.offload(
            thread, catching,
            [this, alive = std::weak_ptr{self_}, server = endpoint_, under_way, result, keep] {
                if (alive.expired()) return;
                this->*under_way = false;
                // If the master has moved, its password or refusal is not the new one's.
                if (!(server == endpoint_)) return on_step(std::nullopt);
                if (!result->second) keep(std::move(result->first));
                on_step(result->second);
            });
        this->*under_way = true;
    } catch (const Error& error) {
        on_step(Failure{error.errc(), error.what()});
    }
}

void Preparation::ask_credentials() {
    const auto ask = [provider = dialling_.credentials_provider, server = endpoint_] {
        try {
            return provider(server);
        } catch (const std::bad_alloc&) {
            throw;
        } catch (...) {
            // Its text is not passed on, as it could hold a secret.
            throw Error{Errc::auth, "credentials_provider threw an exception"};
        }
    };
    const auto keep = [this](Credentials given) { credentials_ = std::move(given); };
    run_step<Credentials>(&Preparation::asking_credentials_, Runtime::Thread::shared, ask, keep);
}

void Preparation::load_tls() {
    run_step<std::shared_ptr<TlsContext>>(
        &Preparation::loading_tls_, Runtime::Thread::dedicated,
        [options = *dialling_.tls, previous = *dialling_.tls_context] {
            return TlsContext::load(options, previous);
        },
        [this](auto loaded) {
            *dialling_.tls_context = std::move(loaded);
            tls_is_current_ = true;
        });
}

Failure Preparation::too_slow() const {
    const char* step = !lookup_       ? "the lookup of its host name (DNS)"
                       : loading_tls_ ? "loading the TLS files"
                                      : "credentials_provider";
    return {Errc::unavailable, std::string{"it was not tried yet, because "} + step +
                                   " is taking more than " + describe(dialling_.connect_timeout) +
                                   "; make that quicker, or raise connect_timeout"};
}

}  // namespace redlock::detail
