// What the driver's source files share.
#pragma once

#include <algorithm>
#include <mutex>

#include "filters/detached_chain.hpp"
#include "filters/driver.hpp"

namespace postern {

// A compressed body that nobody has looked into may inflate to anything.
inline std::size_t weight_of(const CallParts& parts) {
  const BufferedBody& body = parts.body;
  const bool is_unknown = !body.bytes.empty() && body.inflated_bytes == 0 &&
                          parts.request.headers.has("content-encoding");
  return is_unknown ? std::max(body.weight(), max_cheap_bytes + 1) : body.weight();
}

// The same request under a newer admission, on copies, with nothing to wait for. If it is allowed,
// its chain authorizes the later messages.
struct Driver::Reevaluation {
  Reevaluation(std::shared_ptr<const ConnectionAdmission> newer, const CallParts& running,
               BufferedBody its_body, ExchangeControl& exchange)
      : request(running.request),
        body(std::move(its_body)),
        driver(std::move(newer),
               {request, body, info, services, exchange, running.id, running.kind}) {}

  Outcome run() {
    Outcome outcome = driver.authorize();
    std::string().swap(body.bytes);
    driver.wait_.reset();
    return outcome;
  }

  Request request;
  BufferedBody body;
  StreamInfo info;
  Services services;
  Driver driver;
};

// The other thread copies a whole body when its turn has come, unless the call has ended by then.
struct Driver::DetachedReevaluation {
  struct Shared {
    std::unique_ptr<Reevaluation> reevaluation;
    std::mutex mutex;
    const std::string* bytes = nullptr;
  };

  DetachedReevaluation(std::shared_ptr<const ConnectionAdmission> newer, const CallParts& running) {
    const BufferedBody& body = running.body;
    if (body.is_whole) shared->bytes = &body.bytes;
    shared->reevaluation = std::make_unique<Reevaluation>(
        std::move(newer), running,
        BufferedBody{body.is_whole ? "" : body.bytes, body.is_whole, body.is_rewritten},
        detached_exchange());
    outcome.emplace(running.exchange, working_bytes(body.weight()), [own = shared] {
      if (const std::lock_guard lock(own->mutex); own->bytes != nullptr)
        own->reevaluation->body.bytes = *own->bytes;
      return own->reevaluation->run();
    });
  }
  DetachedReevaluation(const DetachedReevaluation&) = delete;
  DetachedReevaluation& operator=(const DetachedReevaluation&) = delete;
  ~DetachedReevaluation() {
    const std::lock_guard lock(shared->mutex);
    shared->bytes = nullptr;
  }

  std::shared_ptr<Shared> shared = std::make_shared<Shared>();
  std::optional<Computation<Outcome>> outcome;
};

// The first answer that is no Wait. Nothing while one is under way.
template <class Answer, class Ask>
std::optional<Answer> Driver::await(const Ask& ask) {
  while (true) {
    if (wait_ && !wait_->future->is_done()) {
      if (parts_.exchange.now() < wait_->deadline) return std::nullopt;
      Refusal late = std::move(wait_->if_late);
      wait_.reset();
      if constexpr (std::is_same_v<Answer, MessageStep>) {
        return Close{std::move(late), CloseCode::try_again_later};
      } else {
        return Answer(std::move(late));
      }
    }
    wait_.reset();
    Answer answer = ask();
    auto* wait = std::get_if<Wait>(&answer);
    if (wait == nullptr) return answer;
    wait_.emplace(std::move(*wait), parts_.exchange);
  }
}

template <class Ask>
auto Driver::deferring(Deferring which, StreamInfo& info, const Ask& ask) {
  const Decider of_call(parts_.kind, admission_.get(), info);
  of_call.set_deferring(which);
  auto answer = ask();
  of_call.set_deferring(Deferring::none);
  return answer;
}

}  // namespace postern
