"""The proxies in the race. Each takes redirected TLS, checks the method and path, adds an
Authorization header, logs a line, and reaches the origin over verified TLS with keep-alive."""

import functools
import os
import shutil
import subprocess
from dataclasses import dataclass

from bench.support.load import HOST, TLS_CIPHER, TLS_GROUP
from bench.support.measure import LOAD_CORE, PROXY_CORE
from lab.cgroup import Cgroup
from lab.namespace import Word, wait_for
from lab.network import ORIGIN, TRANSPARENT_PORT, Lab
from lab.nginx import Nginx, tls_settings
from lab.postern import Postern
from lab.seal import is_real_root

TOKEN = "bench-0123456789abcdef0123456789abcdef"
SECRETS = {"TOKEN": TOKEN}
ORIGIN_GUARD = f'if ($http_authorization != "Bearer {TOKEN}") {{ return 401; }}'

POLICY = f"""
network_policies:
  api:
    endpoints:
      - host: {HOST}
        port: 443
        protocol: rest
        rules: [allow: {{method: GET, path: /data/**}}]
    binaries: [/usr/bin/h2load, /usr/bin/python3, /usr/bin/curl]
"""
CREDENTIAL = {
    "from": {"env": "TOKEN"},
    "endpoints": [{"host": HOST}],
    "inject": {"header": "authorization", "value": "Bearer {secret}"},
}


@dataclass
class Contestant:
    name: str
    pid: int
    port: int
    speaks_http2: bool = True


def _started(lab: Lab, name: str, port: int, *command: Word) -> Contestant:
    process = lab.host.start(*PROXY_CORE, *command, stdout=subprocess.DEVNULL)
    wait_for(lambda: lab.host.must("ss", "-Hltn", f"sport = {port}"), name)
    return Contestant(name, process.pid, port)


@functools.cache
def _identity_flags(lab: Lab) -> tuple[str, ...]:
    """What `auto` would choose, but with the hook kept to a cgroup of the lab's own."""
    return Cgroup(lab).flags if is_real_root() else ()


def postern(
    lab: Lab, workers: int = 1, port: int = TRANSPARENT_PORT, policy: str = POLICY, **more: object
) -> Contestant:
    """`more` holds further keys of the configuration."""
    config = {
        "workers": workers,
        "listen": {"transparent": f"0.0.0.0:{port}", "explicit": "off", "admin": port + 1000},
        "limits": {"max_connections_per_source": 20_000},
        "credentials": {"TOKEN": CREDENTIAL},
        **more,
    }
    prefix = PROXY_CORE if workers == 1 else ()
    flags = () if "identity" in more else _identity_flags(lab)
    served = Postern(lab, policy, *flags, config=config, env=SECRETS, prefix=prefix)
    return Contestant("postern", served.process.pid, port)


def nginx(lab: Lab) -> Contestant:
    site = f"""
        access_log access.log combined buffer=64k flush=1s;
        keepalive_requests 100000000; keepalive_timeout 600s;
        upstream origin {{ server {ORIGIN}:443; keepalive 128; keepalive_requests 100000000; }}
        server {{
            listen 15010 ssl http2 backlog=4096; {tls_settings(lab, HOST)}
            location / {{ return 403; }}
            location /data/ {{
                limit_except GET PUT {{ deny all; }}
                proxy_pass https://origin; proxy_http_version 1.1;
                proxy_set_header Connection ""; proxy_set_header Host $host;
                proxy_set_header Authorization "Bearer {TOKEN}";
                proxy_ssl_protocols TLSv1.3; proxy_ssl_server_name on; proxy_ssl_name {HOST};
                proxy_ssl_verify on; proxy_ssl_trusted_certificate {lab.origin_ca.certificate};
                proxy_buffer_size 16k; proxy_buffers 8 64k; proxy_max_temp_file_size 0;
                client_max_body_size 0; proxy_request_buffering off;
            }}
        }}"""
    return Contestant("nginx", Nginx(lab, site, lab.host, PROXY_CORE).process.pid, 15010)


def _haproxy(lab: Lab, name: str, port: int, sections: str) -> Contestant:
    config = lab.folder / f"haproxy-{port}.cfg"
    config.write_text(
        f"""
        global
            nbthread 1
            maxconn 4000
            ssl-default-bind-curves {TLS_GROUP}
            ssl-default-server-ciphersuites {TLS_CIPHER}
        defaults
            timeout connect 10s
            timeout client 10m
            timeout server 10m
        {sections}\n"""
    )
    return _started(lab, name, port, "haproxy", "-db", "-f", config)


def haproxy(lab: Lab, upstream: str) -> Contestant:
    """`upstream` is the version that it speaks to the origin: http/1.1 or h2."""
    port = 15012 if upstream == "h2" else 15011
    pair = lab.folder / f"haproxy-{port}.pem"
    pair.write_text("".join(file.read_text() for file in lab.origin_ca.issue(HOST)))
    # Its way to buffer a log is a ring that a syslog server drains.
    sink = f"TCP-LISTEN:{port + 1000},fork", f"OPEN:{lab.folder}/haproxy-{port}.log,creat,append"
    lab.host.start(*LOAD_CORE, "socat", "-u", *sink)
    verified = f"ssl verify required ca-file {lab.origin_ca.certificate} sni str({HOST})"
    sections = f"""
        ring lines
            size 4194304
            timeout connect 10s
            timeout server 10m
            server sink 127.0.0.1:{port + 1000}
        listen proxy
            mode http
            bind :{port} ssl crt {pair} alpn h2,http/1.1
            log ring@lines local0
            option httplog
            http-request deny unless {{ method GET PUT }} {{ path_beg /data/ }}
            http-request set-header Authorization "Bearer {TOKEN}"
            http-reuse always
            server origin {ORIGIN}:443 {verified} alpn {upstream}"""
    if upstream == "h2":
        # h2load takes a status line without a phrase for a failure.
        sections += "\n http-response set-status 200 reason OK if { status 200 }"
    return _haproxy(lab, f"HAProxy, {upstream} out", port, sections)


def relay(lab: Lab) -> Contestant:
    """The floor: it reads nothing, so the client must send the header itself."""
    sections = f"listen relay\n mode tcp\n bind :15013\n server origin {ORIGIN}:443"
    return _haproxy(lab, "TCP relay", 15013, sections)


def squid(lab: Lab) -> Contestant:
    """It refuses to run as root, and so needs a real root to become another user."""
    folder = lab.folder / "squid"
    folder.mkdir()
    lab.folder.chmod(0o755)
    for file in (lab.origin_ca.certificate, lab.origin_ca.key):
        shutil.copy(file, folder)
    (folder / "squid.conf").write_text(
        f"""
        http_port 127.0.0.1:15015
        https_port 0.0.0.0:15014 intercept ssl-bump tls-cert={folder}/ca.crt tls-key={folder}/ca.key
        sslcrtd_program /usr/lib/squid/security_file_certgen
        ssl_bump bump all
        tls_outgoing_options cafile={folder}/ca.crt
        acl reads method GET
        acl data urlpath_regex ^/data/
        http_access allow CONNECT
        http_access allow reads data
        http_access deny all
        request_header_access Authorization deny all
        request_header_add Authorization "Bearer {TOKEN}" all
        cache deny all
        access_log stdio:{folder}/access.log buffer-size=64KB
        buffered_logs on
        cache_log {folder}/cache.log
        pid_filename none
        pinger_enable off
        max_filedescriptors 16384
        visible_hostname squid.test\n"""
    )
    for path in (folder, *folder.iterdir()):
        shutil.chown(path, "proxy")
    name = f"bench{os.urandom(4).hex()}"
    started = _started(lab, "Squid", 15014, "squid", "-N", "-n", name, "-f", folder / "squid.conf")
    started.speaks_http2 = False
    return started
