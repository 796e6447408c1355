// What a denied request asks for in its body, read even where no endpoint names its protocol.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "filters/review.hpp"

namespace postern::approvals {

struct Operations {
  std::string protocol = "rest";
  std::vector<std::string> items;
  std::string arguments;  // For a person, whole.
  // What makes it the same request: the arguments, or else the body. None if that was not read.
  std::optional<std::string> identity;
  // The items say too little to be granted as they are: a batch, or a call whose arguments a rule
  // limits.
  bool is_exact = false;
};

Operations operations_of(const ReviewedFlow& flow);

// What every MCP client sends in the course of a session.
std::span<const std::string_view> mcp_session_operations();

}  // namespace postern::approvals
