apiVersion: v2
name: skilltrial
description: A skilltrial coordinator, and workers that run each trial in a pod of its own
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
