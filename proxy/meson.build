sources = files(
)
subdir('approvals')
subdir('control')
subdir('dns')
subdir('http1')
subdir('http2')
subdir('identity')
subdir('limits')
subdir('listeners')
subdir('net')
subdir('ports')
subdir('runs')
subdir('server')
subdir('state')
subdir('store')
subdir('taints')
subdir('takeover')
subdir('telemetry')
subdir('upstream')
subdir('webhook')
subdir('identity/bpf')
uses = [certs, filters, advisor, sandbox]
needs = [
  dependency('hiredis').partial_dependency(link_args: true, links: true),
  dependency('ldns'),
  dependency('libbpf'),
  dependency('libcares'),
  dependency('libnghttp2'),
  dependency('prometheus-cpp-core'),
]
