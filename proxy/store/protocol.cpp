#include "proxy/store/protocol.hpp"

#include <new>
#include <utility>

#include <hiredis/hiredis.h>

namespace postern {
namespace {

using Kind = StoreReply::Kind;

// hiredis's own objects take memory for as many items as a list declares. These take it as the
// items arrive. Only the last item of a list is ever open, so growing it moves none that is in use.
StoreReply* add(const redisReadTask* task, StoreReply value) {
  if (task->parent == nullptr)
    return &(*static_cast<StoreReply*>(task->privdata) = std::move(value));
  return &static_cast<StoreReply*>(task->parent->obj)->items.emplace_back(std::move(value));
}

redisReplyObjectFunctions make_builders() {
  redisReplyObjectFunctions builders{};
  builders.createString = [](const redisReadTask* task, char* text, std::size_t size) -> void* {
    return add(task, {.kind = task->type == REDIS_REPLY_ERROR ? Kind::error : Kind::text,
                      .text = std::string(text, size)});
  };
  builders.createArray = [](const redisReadTask* task, auto /*count*/) -> void* {
    return add(task, {.kind = Kind::list});
  };
  builders.createInteger = [](const redisReadTask* task, long long value) -> void* {
    return add(task, {.kind = Kind::integer, .integer = value});
  };
  builders.createNil = [](const redisReadTask* task) -> void* { return add(task, {}); };
  builders.freeObject = [](void* /*owned_by_the_reader*/) {};
  return builders;
}

redisReader* make_reader() {
  static redisReplyObjectFunctions builders = make_builders();
  redisReader* reader = redisReaderCreateWithFunctions(&builders);
  if (reader == nullptr) throw std::bad_alloc();
  return reader;
}

}  // namespace

std::string format_store_command(const std::vector<std::string>& words) {
  std::vector<const char*> starts;
  std::vector<std::size_t> sizes;
  for (const std::string& word : words) {
    starts.push_back(word.data());
    sizes.push_back(word.size());
  }
  char* text = nullptr;
  const auto size =
      redisFormatCommandArgv(&text, static_cast<int>(words.size()), starts.data(), sizes.data());
  if (size < 0) throw std::bad_alloc();
  const std::unique_ptr<char, void (*)(char*)> owner(text, redisFreeCommand);
  return {text, static_cast<std::size_t>(size)};
}

StoreReplyReader::StoreReplyReader()
    : reader_(make_reader(), redisReaderFree), reply_(std::make_unique<StoreReply>()) {
  reader_->privdata = reply_.get();
}

void StoreReplyReader::feed(std::string_view bytes) {
  unanswered_bytes_ += bytes.size();
  redisReaderFeed(reader_.get(), bytes.data(), bytes.size());
}

Result<std::optional<StoreReply>, std::string> StoreReplyReader::next() {
  void* whole = nullptr;
  if (redisReaderGetReply(reader_.get(), &whole) != REDIS_OK)
    return std::string("it does not answer as Valkey or Redis does");
  if (whole != nullptr) {
    unanswered_bytes_ = reader_->len - reader_->pos;
    return std::optional(std::exchange(*reply_, {}));
  }
  if (unanswered_bytes_ > max_reply_bytes) return std::string("its answer is too long");
  return std::optional<StoreReply>();
}

}  // namespace postern
