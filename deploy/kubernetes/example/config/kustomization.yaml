# Puts your own postern.yaml in place of the component's. It has to be a component too, because an
# overlay's own generators run before those of its components.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

configMapGenerator:
  - name: postern-config
    behavior: replace
    files: [postern.yaml]
