// Keeps the Go files that npm packages ship out of ./...
module github.com/gantrymq/gantry/test/console

go 1.26.0
