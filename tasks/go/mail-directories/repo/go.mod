module mailroute

go 1.24
