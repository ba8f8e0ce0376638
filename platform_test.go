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
		config := &packages.Config{
			Context: t.Context(),
			Mode:    packages.LoadAllSyntax &^ packages.NeedTypesInfo,
			Tests:   true,
			Env:     append(os.Environ(), "GOOS="+system, "GOARCH=arm64", "CGO_ENABLED=0"),
			ParseFile: func(files *token.FileSet, name string, src []byte) (*ast.File, error) {
				return parseForTypeCheck(root, files, name, src)
			},
		}
		all, err := packages.Load(config, "./...")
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

// parseForTypeCheck drops the function bodies of a dependency, of which only the declarations matter.
func parseForTypeCheck(root string, files *token.FileSet, name string, src []byte) (*ast.File, error) {
	file, err := parser.ParseFile(files, name, src, parser.SkipObjectResolution)
	if err != nil {
		return file, err
	}
	// The main function that Go generates for a test lies outside the root too, but in a file with no suffix.
	isDependency := !strings.HasPrefix(name, root) && strings.HasSuffix(name, ".go")
	if !isDependency {
		return file, nil
	}
	for _, decl := range file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok {
			f.Body = nil
		}
	}
	return file, nil
}
