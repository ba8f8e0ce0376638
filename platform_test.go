package kctl_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// Checking the types from source takes a fraction of the time of a build for another system.
func TestEverythingCompilesForOtherPlatforms(t *testing.T) {
	root, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for _, system := range []string{"darwin", "linux"} {
		all, err := packages.Load(&packages.Config{
			Context: t.Context(), Mode: packages.LoadAllSyntax &^ packages.NeedTypesInfo, Tests: true,
			// Of a dependency only the declarations matter. A generated test main is elsewhere too, but has no suffix.
			ParseFile: func(files *token.FileSet, name string, src []byte) (*ast.File, error) {
				file, err := parser.ParseFile(files, name, src, parser.SkipObjectResolution)
				if err == nil && !strings.HasPrefix(name, root) && strings.HasSuffix(name, ".go") {
					for _, decl := range file.Decls {
						if f, ok := decl.(*ast.FuncDecl); ok {
							f.Body = nil
						}
					}
				}
				return file, err
			},
			Env: append(os.Environ(), "GOOS="+system, "GOARCH=arm64", "CGO_ENABLED=0"),
		}, "./...")
		if err != nil || len(all) == 0 {
			t.Fatalf("%s: got %d packages: %v", system, len(all), err)
		}
		for _, p := range all {
			for _, problem := range p.Errors {
				t.Errorf("%s/arm64: %v", system, problem)
			}
		}
	}
}
