// What a denied request asks for in its body, read even where no endpoint names its protocol.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "filters/review.hpp"

namespace postern::approvals {

// It is small, however large the body.
struct Operations {
  std::string protocol = "rest";
  std::vector<std::string> items;
  std::string arguments;  // As a person is shown them.
  // Of the items and the arguments, or else of the body. Empty if that was not read.
  std::string digest;
  // The items say too little to be granted as they are: a batch, or a call whose arguments a rule
  // limits.
  bool is_exact = false;
  // Of a JSON-RPC call that is no batch.
  std::string rpc_method;
  std::string rpc_name;
};

// The bytes that a flow is known by: its body, its message, or what a filter has parsed of those.
std::string_view content_of(const ReviewedFlow& flow);
// It takes that content, and owns all else that it needs, so any thread may run it.
using ContentReader = std::function<Operations(std::string_view content)>;
ContentReader reader_for(const ReviewedFlow& flow);
// For what a reader gives.
void note_limited_arguments(const Selection& selection, Operations& read);

// Printable, and cut short.
std::string shown(std::string_view text);

// What every MCP client sends in the course of a session.
std::span<const std::string_view> mcp_session_operations();

}  // namespace postern::approvals
