id: mail-directories
title: Put an interface between the mail router and its alias tables
kind: refactor
image: skilltrial-sandbox-go
prompt: |
  The identity team wants to serve our mail aliases from their directory service, with
  a cache of their own in front, but the router only knows `*Table`. They'll write the
  client. Our part is the seam, and this is what I promised them:

      // Lookup returns the targets of key. The slice remains the directory's.
      // If there is no entry, the error is ErrNoEntry or wraps it.
      // Any other error means that the directory could not answer.
      type Directory interface {
          Lookup(key string) ([]string, error)
      }

  Please make `Config.Aliases` and `Config.Overrides` that type, and have `*Table`
  implement it. `Resolve` should then return a plain `error`: a `*Bounce` wherever it
  gives one today, or else the directory's error, wrapped if you like. If we needed an
  answer and didn't get it, we don't know who the mail is for, so `Rcpt` should say
  451 "try again later" and deliver to nobody.

  Beyond that it's a refactor. Mail must go where it goes today, and the programs that
  set up a router, as the README shows, must keep working without an edit.
test: go test -count=1 ./.skillarena-hidden
protected:
  - go.mod
  - mailroute_test.go
