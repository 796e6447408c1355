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
subdir('telemetry')
subdir('upstream')
subdir('identity/bpf')
uses = [certs, filters, advisor, sandbox]
proxy = declare_dependency(
  link_with: static_library('proxy', sources, embedded_hook, dependencies: uses + [
    dependency('hiredis').partial_dependency(link_args: true, links: true),
    dependency('ldns'),
    dependency('libbpf'),
    dependency('libcares'),
    dependency('libmnl'),
    dependency('libnghttp2'),
    dependency('prometheus-cpp-core'),
  ]),
  dependencies: uses,
)
