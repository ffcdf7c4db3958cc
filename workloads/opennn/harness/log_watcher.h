// Watches what a framework writes to std::cerr, which still reaches the log.
#pragma once

#include <iostream>
#include <mutex>
#include <string>

namespace fairlap {

class LogWatcher final : private std::streambuf {
public:
    explicit LogWatcher(std::string words)
        : words_(std::move(words)), log_(std::cerr.rdbuf(this)) {}
    ~LogWatcher() override { std::cerr.rdbuf(log_); }

    // The latest line that held the words; empty if none did.
    const std::string& match() const { return match_; }

private:
    int overflow(int character) override {
        if (character == traits_type::eof()) return 0;
        const std::lock_guard lock(mutex_);
        if (character != '\n') {
            line_ += static_cast<char>(character);
        } else {
            if (!words_.empty() && line_.find(words_) != std::string::npos) match_ = line_;
            line_.clear();
        }
        return log_->sputc(static_cast<char>(character));
    }

    std::string words_, line_, match_;
    std::mutex mutex_;
    std::streambuf* log_;
};

}  // namespace fairlap
