#include "base/log.hpp"

#include <atomic>
#include <future>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/log_format.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

constexpr std::ptrdiff_t max_queued_lines = 4096;
constexpr std::chrono::seconds flush_timeout{1};

// Without stdio, whose lock exit() would wait for while a write is stuck.
class StandardError final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t formatted;
    formatter_->format(message, formatted);
    std::string line(formatted.data(), formatted.size());
    if (logs_json()) {
      const auto level = spdlog::level::to_string_view(message.level);
      line = json_diagnostic({level.data(), level.size()},
                             {message.payload.data(), message.payload.size()});
    } else if (message.level >= spdlog::level::warn && isatty(STDERR_FILENO) == 1) {
      line.insert(message.color_range_end, "\x1b[m");
      line.insert(message.color_range_start,
                  message.level == spdlog::level::warn ? "\x1b[1;33m" : "\x1b[1;31m");
    }
    std::string_view left = line;
    write_all(STDERR_FILENO, left);
  }
  void flush_() override {}
};

// spdlog's own asynchronous logger would wait for ever at exit, were the pipe blocked.
class Writer {
 public:
  // It is never destroyed, since its thread may be stuck in a write.
  static Writer& instance() {
    static Writer* const writer = new Writer();
    return *writer;
  }

  void log(spdlog::level::level_enum level, std::string_view message) {
    if (queued_ >= max_queued_lines) {
      ++dropped_;
      return;
    }
    boost::asio::post(
        thread_, [this, level, time = spdlog::log_clock::now(), text = printable(message)] {
          logger_.log(time, {}, level, text);
          if (--queued_ == 0 && dropped_ > 0)
            logger_.warn("standard error was blocked, and {} lines are lost", dropped_.exchange(0));
        });
    ++queued_;
  }

  void flush() {
    std::packaged_task<void()> marker([] {});
    const auto reached = marker.get_future();
    boost::asio::post(thread_, [marker = std::move(marker)]() mutable { marker(); });
    reached.wait_for(flush_timeout);
  }

 private:
  Writer() {
    logger_.set_pattern("%Y-%m-%dT%H:%M:%SZ %^%l%$: %v", spdlog::pattern_time_type::utc);
    std::atexit(flush_log);
  }

  spdlog::logger logger_{"postern", std::make_shared<StandardError>()};
  std::atomic<std::ptrdiff_t> queued_ = 0;
  std::atomic<std::size_t> dropped_ = 0;
  boost::asio::thread_pool thread_{1};
};

}  // namespace

void log_info(std::string_view message) { Writer::instance().log(spdlog::level::info, message); }
void log_warning(std::string_view message) { Writer::instance().log(spdlog::level::warn, message); }
void log_error(std::string_view message) { Writer::instance().log(spdlog::level::err, message); }
void flush_log() { Writer::instance().flush(); }

}  // namespace postern
