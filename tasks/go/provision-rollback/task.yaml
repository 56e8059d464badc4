id: provision-rollback
title: Roll back a provisioning run that fails
kind: feature
image: skilltrial-sandbox-go
prompt: |
  Whenever setting up a tenant fails halfway, or an operator cancels it, we're left
  with databases and DNS records that belong to nobody, and I spend Friday afternoon
  deleting them by hand. We agreed on a design for rollback last week, and it's in the
  docs, but nobody has had time to build it. Could you?

  The teams that own the steps are already writing their `Undo` methods against that
  design, so keep to its names. Plans that we have today must go on working as they do.
test: go test -count=1 ./.skillarena-hidden
protected:
  - go.mod
  - provision_test.go
