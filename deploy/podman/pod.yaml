# postern beside one agent, for `podman kube play`. See docs/reference/podman.md.
apiVersion: v1
kind: ConfigMap
metadata: {name: postern-policy}
data:
  policy.yaml: |
    network_policies:
      example:
        endpoints:
          - host: api.example.test
            port: 443
            rules:
              - allow: {method: GET, path: /**}
        binaries: [/usr/bin/curl]
---
apiVersion: v1
kind: Pod
metadata:
  name: agent
  annotations: {io.podman.annotations.init.container.type: always} # A stopped pod loses its rules.
spec:
  shareProcessNamespace: true
  restartPolicy: Never # Podman 4.3 would otherwise run the init container again and again.
  initContainers:
    - name: rules
      image: localhost/postern
      imagePullPolicy: Never
      args: [redirect, install, --sidecar, "1337"]
      securityContext:
        runAsUser: 0
        capabilities: {add: [NET_ADMIN]}
      volumeMounts: # The first container to mount a volume decides its owner.
        - {name: trust, mountPath: /run/postern/sidecar}
  containers:
    - name: postern
      image: localhost/postern
      imagePullPolicy: Never
      args: [serve, --sidecar, --policy=/policy, --identity=proc, --listen=off]
      securityContext:
        capabilities: {add: [SYS_PTRACE, DAC_READ_SEARCH]}
      volumeMounts:
        - {name: policy, mountPath: /policy, readOnly: true}
        - {name: trust, mountPath: /run/postern/sidecar}
    - name: agent
      image: localhost/my-agent
      imagePullPolicy: Never
      command: [sleep, infinity]
      # `postern env --sidecar` lists the variables of other clients, and placeholders.
      env:
        - {name: SSL_CERT_FILE, value: /etc/postern/bundle.pem}
        - {name: GIT_SSL_CAINFO, value: /etc/postern/bundle.pem}
        - {name: REQUESTS_CA_BUNDLE, value: /etc/postern/bundle.pem}
        - {name: NODE_EXTRA_CA_CERTS, value: /etc/postern/ca.crt}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [NET_RAW, SETUID]}
      volumeMounts:
        - {name: trust, mountPath: /etc/postern, readOnly: true}
  volumes:
    - {name: policy, configMap: {name: postern-policy}}
    - {name: trust, emptyDir: {}}
