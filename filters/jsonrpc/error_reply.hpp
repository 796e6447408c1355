// A refusal as a JSON-RPC error.
#pragma once

#include <optional>

#include <boost/json/array.hpp>

#include "filters/jsonrpc/messages.hpp"

namespace postern::jsonrpc {

// What the errors must echo of a body. A cheap one is parsed again for them, so that a call that is
// allowed holds nothing for this.
class CallIds {
 public:
  // In `authorize`.
  void note_if_costly(const Call& call, const Batch& batch);
  // An error for each call, as the body has them. Null if there is none.
  boost::json::value errors(const Call& call, const boost::json::object& error) const;

 private:
  void note(const Batch& batch);

  boost::json::array ids_;
  bool is_batch_ = false;
};

// An error for each call in the body, under `status`: 200 keeps a client's session alive. With no
// id to echo, it is one error under the refusal's own status. Nothing for a failure to deliver.
std::optional<Reply> error_reply(const Call& call, const CallIds& ids, const Refusal& refusal,
                                 int status = 200);

// For a request whose body is not known.
Reply error_reply_without_id(const ErrorReport& error);

}  // namespace postern::jsonrpc
