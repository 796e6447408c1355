apiVersion: v2
name: postern
description: Confines the egress of pods that are labelled postern=enabled
type: application
version: 0.2.0
kubeVersion: ">=1.29.0-0"
