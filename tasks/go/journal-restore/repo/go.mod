module journal

go 1.24
