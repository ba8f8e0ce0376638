package reference

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"

	"github.com/kctl/kctl/internal/input/config"
)

const modulePath = "github.com/kctl/kctl"

// A commentReader finds the comments on the fields that hold config keys.
type commentReader struct {
	moduleDir string
	// packages has the comments of each package that has been read, by names such as "Bench.Trials".
	packages map[string]map[string]string
}

func newCommentReader(moduleDir string) *commentReader {
	return &commentReader{moduleDir: moduleDir, packages: map[string]map[string]string{}}
}

// describe returns a key's description for a table. For one of kctl's own keys, that is the first paragraph of its
// field's comment, less the field's name: "Dir is where data goes." becomes "Where data goes".
func (r *commentReader) describe(key config.Key) (string, error) {
	declared := key.Declaration
	if declared.Struct == nil {
		if key.Help == "" {
			return "", errors.New("its backend.Option needs a Help")
		}
		return capitalize(key.Help), nil
	}

	comment, err := r.commentOn(declared)
	if err != nil {
		return "", err
	}
	paragraph, _, _ := strings.Cut(comment, "\n\n")
	text := strings.Join(strings.Fields(paragraph), " ")
	text, startsWithName := strings.CutPrefix(text, declared.Field+" ")
	if !startsWithName {
		return "", fmt.Errorf("%v.%s needs a comment that starts with its name", declared.Struct, declared.Field)
	}
	text = strings.TrimPrefix(text, "is ")
	text = strings.TrimPrefix(text, "are ")
	return capitalize(strings.TrimSuffix(text, ".")), nil
}

func capitalize(text string) string {
	return strings.ToUpper(text[:1]) + text[1:]
}

func (r *commentReader) commentOn(declared config.Declaration) (string, error) {
	name := declared.Struct.Name() + "." + declared.Field
	path := declared.Struct.PkgPath()
	if r.packages[path] == nil {
		comments, err := readFieldComments(filepath.Join(r.moduleDir, strings.TrimPrefix(path, modulePath)))
		if err != nil {
			return "", err
		}
		r.packages[path] = comments
	}
	return r.packages[path][name], nil
}

// readFieldComments returns the comment above each field of each struct that is declared in a directory.
func readFieldComments(dir string) (map[string]string, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	comments := map[string]string{}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			if declared, ok := node.(*ast.TypeSpec); ok {
				addFieldComments(comments, declared)
			}
		}
	}
	return comments, nil
}

func addFieldComments(comments map[string]string, declared *ast.TypeSpec) {
	structType, ok := declared.Type.(*ast.StructType)
	if !ok {
		return
	}
	for _, field := range structType.Fields.List {
		for _, name := range field.Names {
			comments[declared.Name.Name+"."+name.Name] = field.Doc.Text()
		}
	}
}
