# docs/reference/kubernetes.md says how to make agent.env and the folder ca/.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [deployment.yaml]
components: [../component, config]

images:
  - {name: postern, newName: registry.example.test/postern}

configMapGenerator:
  - name: postern-policy
    files: [policy.yaml]
    options: {disableNameSuffixHash: true} # A new policy is then reloaded, and restarts no pod.
  - name: postern-env
    envs: [agent.env]

secretGenerator:
  - name: postern-ca
    type: kubernetes.io/tls
    files: [tls.crt=ca/ca.crt, tls.key=ca/ca.key]
