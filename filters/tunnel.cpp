#include "filters/tunnel.hpp"

#include "filters/driver.hpp"
#include "filters/no_exchange.hpp"

namespace postern {

Request tunnel_request(const Authority& authority) {
  return {{.has_body = true}, "CONNECT", authority.text(), authority.text()};
}

namespace {

std::pair<StreamInfo, Prospect> decide(std::shared_ptr<const ConnectionAdmission> admission) {
  Request request = tunnel_request(admission->destination.authority);
  BufferedBody body;
  StreamInfo info;
  const Services services;
  NoExchange exchange;
  Driver driver(std::move(admission),
                {request, body, info, services, exchange, 0, FlowKind::tunnel});
  if (std::holds_alternative<Undecided>(driver.authorize())) driver.refuse(undecided());
  driver.finish();
  return {std::move(info), driver.prospect()};
}

}  // namespace

StreamInfo authorize_tunnel(std::shared_ptr<const ConnectionAdmission> admission) {
  return decide(std::move(admission)).first;
}

Prospect prospect_of_tunnel(std::shared_ptr<const ConnectionAdmission> admission) {
  return decide(std::move(admission)).second;
}

}  // namespace postern
