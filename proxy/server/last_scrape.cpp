#include "proxy/server/last_scrape.hpp"

#include <csignal>

#include "base/log.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

// For the reply to leave before its connection is closed.
constexpr std::chrono::milliseconds scrape_reply_time{200};

std::string denials_in(std::string_view metrics) {
  std::string denials;
  for (const auto line : split(metrics, '\n')) {
    if (line.starts_with("postern_denials_total{")) denials += line;
  }
  return denials;
}

}  // namespace

void LastScrape::note(std::string_view metrics, bool is_from_outside) {
  text_ = metrics;
  if (!is_from_outside) return;
  scraped_denials_ = denials_in(metrics);
  scraped_.notify();
}

Task<bool> LastScrape::await(const Metrics& metrics, SignalSet& signals) {
  const std::string denials = denials_in(metrics.render());
  if (denials == scraped_denials_) co_return true;
  log_info("waiting for the last denials to be scraped");
  while (denials_in(metrics.render()) != scraped_denials_) {
    const auto number = co_await signals.next(scraped_);
    if (number == SIGTERM || number == SIGINT) co_return false;
  }
  co_await wait_until(Clock::now() + scrape_reply_time, &scraped_);
  co_return true;
}

}  // namespace postern
