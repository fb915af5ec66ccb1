#include "verification/sim/network.hpp"

namespace redlock::sim {
namespace {

class Wire final : public Stream, public Session, public std::enable_shared_from_this<Wire> {
public:
    Wire(Path& path, Listener& listener) : path_{path}, listener_{&listener} {
        client = path.client;
    }

    void write(std::string_view bytes) override {
        if (!survives(to_server)) return;
        carry(to_server, [this, request = std::string{bytes}] { serve(request); });
    }

    // What was written before still arrives, however late.
    void close() override { listener_ = nullptr; }

    void send(std::string bytes) override {
        if (listener_ == nullptr || !survives(to_client)) return;
        tell([this, reply = std::move(bytes)] { listener_->on_data(reply); });
    }

    void publish(const std::string& message) override {
        if (!strikes(path_.weather.stray_message_odds, "misplaces a message or", to_client)) {
            return send(message);
        }
        World& world = path_.world;
        if (world.one_in(3)) return;
        if (world.one_in(2)) send(message);
        world.at(world.now() + world.up_to(2 * path_.weather.longest_delay),
                 [self = shared_from_this(), message] { self->send(message); });
    }

    void orphan() override {
        orphaned_ = true;
        // When a whole machine fails, its peers find out only by writing.
        if (!path_.world.one_in(3)) reset();
    }

private:
    void serve(std::string_view request) {
        Server& server = path_.server;
        if (!server.up()) orphaned_ = true;
        if (orphaned_) return reset();
        if (!std::exchange(accepted_, true)) server.accept(shared_from_this());
        given_up = listener_ == nullptr;
        server.serve(*this, request);
    }

    void reset() {
        lost_ = {true, true};
        tell([this] {
            std::exchange(listener_, nullptr)->on_closed({Errc::unavailable, "connection reset"});
        });
    }

    bool strikes(std::size_t odds, const char* fault, Direction direction) {
        World& world = path_.world;
        if (world.now() >= path_.weather.clears_at || !world.one_in(odds)) return false;
        world.note("the network ", fault, direction == to_server ? " request" : " reply", " of ",
                   client, " and ", path_.server.name());
        return true;
    }

    bool survives(Direction direction) {
        if (lost_[direction]) return false;
        if (strikes(path_.weather.cut_odds, "cuts the connection at a", direction)) reset();
        if (strikes(path_.weather.silence_odds, "loses all from a", direction)) {
            lost_[direction] = true;
        }
        return !lost_[direction];
    }

    template <class Arrival>
    void carry(Direction direction, Arrival arrive) {
        World& world = path_.world;
        const Weather& weather = path_.weather;
        Duration time = std::max(world.now(), path_.blocked_until[direction]);
        time += weather.latency / 2 + world.up_to(weather.latency);
        if (strikes(weather.delay_odds, "delays a", direction)) {
            time += world.up_to(weather.longest_delay);
        }
        last_arrival_[direction] = std::max(last_arrival_[direction], time);
        world.at(last_arrival_[direction],
                 [self = shared_from_this(), call = std::move(arrive)]() mutable { call(); });
    }

    template <class News>
    void tell(News news) {
        carry(to_client, [this, carried = std::move(news)]() mutable {
            path_.deliver([self = shared_from_this(), call = std::move(carried)] {
                if (self->listener_ != nullptr) call();
            });
        });
    }

    Path& path_;
    Listener* listener_;  // Null once the client's end is closed.
    std::array<Duration, 2> last_arrival_{};
    std::array<bool, 2> lost_{};
    bool accepted_ = false;
    bool orphaned_ = false;
};

}  // namespace

std::shared_ptr<Stream> connect(Path& path, Stream::Listener& listener) {
    return std::make_shared<Wire>(path, listener);
}

}  // namespace redlock::sim
