policy: /policy
ca: {cert: /ca/tls.crt, key: /ca/tls.key}
identity: proc
listen: {explicit: "off"}

# Add your own keys. The Secret postern-credentials is mounted under /secrets/postern-credentials.
