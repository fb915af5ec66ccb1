#pragma once

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <thread>

namespace example {

/// Stands for the shop's database, in memory that child processes share. A read or a write is
/// atomic and takes half a millisecond; nothing joins a read to the write that follows it.
class Store {
public:
    using Clock = std::chrono::steady_clock;
    static constexpr std::size_t max_rows = 64;

    static std::shared_ptr<Store> open(std::size_t rows, int stock_per_row) {
        void* memory =
            mmap(nullptr, sizeof(Store), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED) throw std::bad_alloc{};
        return {new (memory) Store{rows, stock_per_row},
                [](Store* store) { munmap(store, sizeof(Store)); }};
    }

    int read_stock(std::size_t row) const {
        std::this_thread::sleep_for(latency);
        return rows_.at(row).stock;
    }

    /// Records one sale, unless the row has seen a higher token. In SQL:
    ///   UPDATE items SET stock = :stock, token = :token WHERE id = :row AND token <= :token
    bool write_sale(std::size_t row, int stock, std::uint64_t token) {
        std::this_thread::sleep_for(latency);
        Row& target = rows_.at(row);
        while (target.latched.exchange(true)) std::this_thread::yield();
        const bool accepted = target.token <= token;
        if (accepted) {
            target.token = token;
            target.stock = stock;
            ++sold_;
            last_sale_ = Clock::now();
        }
        target.latched = false;
        return accepted;
    }

    std::size_t rows() const { return row_count_; }
    int initial_stock() const { return initial_stock_; }
    int sold() const { return sold_; }
    Clock::time_point last_sale() const { return last_sale_; }

private:
    static constexpr std::chrono::microseconds latency{500};

    struct Row {
        std::atomic<bool> latched{false};
        std::atomic<int> stock{0};
        std::uint64_t token = 0;
    };

    Store(std::size_t rows, int stock_per_row)
        : row_count_{rows}, initial_stock_{static_cast<int>(rows) * stock_per_row} {
        for (Row& row : rows_) row.stock = stock_per_row;
    }

    std::array<Row, max_rows> rows_;
    std::size_t row_count_;
    int initial_stock_;
    std::atomic<int> sold_{0};
    std::atomic<Clock::time_point> last_sale_{Clock::time_point{}};
};

}  // namespace example
