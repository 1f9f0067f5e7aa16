// Threads that help one caller through a short job, such as one sentence's matmul.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

namespace zhuyi {

// The caller takes tasks too, and never waits for a helper to wake: on a busy machine it simply
// does them all. An idle helper polls for kPatience, giving way to other threads, and then sleeps.
class Helpers {
public:
    explicit Helpers(int count) : state_(std::make_shared<State>()) {
        for (int index = 1; index <= count; ++index)
            std::thread([state = state_, index] { serve(*state, index); }).detach();
    }

    ~Helpers() {
        state_->closing = true;
        wake();
    }

    // Calls task(index, thread) for each index below `count`. The caller is thread 0.
    // One caller at a time; tasks don't throw.
    template <class Task>
    void run(int count, Task& task) {
        State& state = *state_;
        state.task = &task;
        state.call = [](void* t, int index, int thread) {
            (*static_cast<Task*>(t))(index, thread);
        };
        state.count = count;
        state.finished.store(0, std::memory_order_relaxed);
        state.unclaimed = count;
        if (state.sleepers) wake();
        while (take_one(state, 0)) {
        }
        for (int polls = 1; state.finished.load(std::memory_order_acquire) < count; ++polls)
            if (polls % kPollsAYield == 0) std::this_thread::yield();
    }

private:
    static constexpr std::chrono::microseconds kPatience{200};
    static constexpr int kPollsAYield = 8192;

    struct State {
        alignas(64) std::atomic<int> unclaimed{0};
        void* task = nullptr;
        void (*call)(void*, int, int) = nullptr;
        int count = 0;
        alignas(64) std::atomic<int> finished{0};
        alignas(64) std::atomic<int> sleepers{0};
        std::atomic<bool> closing{false};
        std::mutex mutex;
        std::condition_variable woken;
    };

    void wake() {
        std::lock_guard lock(state_->mutex);
        state_->woken.notify_all();
    }

    static bool take_one(State& state, int thread) {
        int left = state.unclaimed.load(std::memory_order_relaxed);
        while (left > 0 && !state.unclaimed.compare_exchange_weak(left, left - 1)) {
        }
        if (left <= 0) return false;
        state.call(state.task, state.count - left, thread);
        state.finished.fetch_add(1, std::memory_order_release);
        return true;
    }

    static void serve(State& state, int thread) {
        using Clock = std::chrono::steady_clock;
        for (auto last_work = Clock::now(); !state.closing;) {
            bool worked = false;
            for (int poll = 0; poll < kPollsAYield; ++poll) worked |= take_one(state, thread);
            if (worked) {
                last_work = Clock::now();
            } else if (Clock::now() - last_work < kPatience) {
                std::this_thread::yield();
            } else {
                std::unique_lock lock(state.mutex);
                ++state.sleepers;
                if (state.unclaimed <= 0 && !state.closing) state.woken.wait(lock);
                --state.sleepers;
                last_work = Clock::now();
            }
        }
    }

    std::shared_ptr<State> state_;  // the threads share it, so they can end in their own time
};

}  // namespace zhuyi
