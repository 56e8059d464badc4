module provision

go 1.24
