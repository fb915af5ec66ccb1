#pragma once

#include <redlock/lockable.hpp>

namespace redlock {

/// One holder at a time, among all the clients of a deployment.
class Mutex : public Lockable, public Acquirable {
public:
    using Acquirable::name;

private:
    friend struct detail::Access;
    explicit Mutex(const detail::Handle& handle) : Lockable{handle}, Acquirable{handle} {}
};

/// A mutex that the holding thread may lock again, with no round trip. It is free once every
/// `lock()` has had its `unlock()`. Re-entering after a loss throws `Errc::lost`.
class RecursiveMutex : public Lockable {
    friend struct detail::Access;
    explicit RecursiveMutex(const detail::Handle& handle) : Lockable{handle} {}
};

/// The mutexes of several names, all or none, under one lease and one token. Every client takes
/// names in the same order, so overlapping sets cannot deadlock.
class MultiMutex : public Lockable, public Acquirable {
public:
    using Acquirable::name;

private:
    friend struct detail::Access;
    explicit MultiMutex(const detail::Handle& handle) : Lockable{handle}, Acquirable{handle} {}
};

}  // namespace redlock
