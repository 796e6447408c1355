// What Valkey or Redis answers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "policy/refusal.hpp"

namespace postern {

struct StoreReply {
  enum class Kind : std::uint8_t { nil, integer, text, list, error };

  Kind kind = Kind::nil;
  std::int64_t integer = 0;
  std::string text;
  std::vector<StoreReply> items;
};

// The items of a list in which each is an integer from 0 to 2^42. Empty for any other reply.
inline std::vector<std::int64_t> counts_in(const StoreReply& reply) {
  std::vector<std::int64_t> counts;
  for (const StoreReply& item : reply.items) {
    if (item.kind != StoreReply::Kind::integer || item.integer >> 42 != 0) return {};
    counts.push_back(item.integer);
  }
  return counts;
}

struct StoreError {
  std::string message;        // For the operator. It never has the password.
  bool may_have_run = false;  // The command was sent, and no answer came.
};

// An error that the store answers is a StoreError too.
using StoreResult = Result<StoreReply, StoreError>;

}  // namespace postern
