#include "proxy/server/recording_dispatcher.hpp"

#include "proxy/net/loop.hpp"

namespace postern {

Future<Result<Reply>> RecordingDispatcher::fetch(HttpCall call) {
  auto answer = make_future<Result<Reply>>();
  auto send = [&next = next_, call = std::move(call), answer](bool is_written) {
    if (!is_written) return answer->set(audit_unavailable());
    if (answer->cancellation().stop_requested()) return;
    const auto fetched = next.fetch(call);
    fetched->subscribe([&from = *fetched, answer] { answer->set(std::move(from.value())); });
  };
  write_record_([&loop = Loop::current(), send = std::move(send)](bool is_written) {
    loop.post([send, is_written] { send(is_written); });
  });
  return answer;
}

}  // namespace postern
