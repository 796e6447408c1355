#include "filters/ceiling/backend.hpp"

#include "policy/taint_set.hpp"

namespace postern {

bool is_on_loopback(const Authority& backend) {
  const std::string& host = backend.host;
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") && IpAddress::parse(host));
}

bool is_under_ceiling(const Policy& ceiling, const Caller& caller, const BackendRequest& request,
                      const TaintSet& taints) {
  if (is_on_loopback(request.authority)) return true;
  const auto admission = admit_tolerant(ceiling, caller, request.authority, taints);
  if (!admission) return false;
  if (admission->mode != Admission::Mode::inspected) return true;
  const auto target = Target::parse(request.target);
  if (!target) return false;
  const Selection selection = select_endpoint(*admission, target->path, request.secure);
  return selection.endpoint != nullptr && selection.endpoint->protocol == Protocol::rest &&
         judge_http(selection, {request.method, target->path, target->query}).passes();
}

}  // namespace postern
