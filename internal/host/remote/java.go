package remote

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/spec"
)

// CheckJava says why a program cannot run on some host that takes a role. A nil group has no such host.
func (g *Group) CheckJava(program jvm.Program, role spec.Role) error {
	if g == nil {
		return nil
	}
	for _, m := range g.With(role) {
		if err := m.CheckJava(program); err != nil {
			return err
		}
	}
	return nil
}

// CheckJava says why a program cannot run on the host.
func (m *Machine) CheckJava(program jvm.Program) error {
	if m.About.Java == "" {
		return fmt.Errorf("on host %s, %s", m.Address, m.About.NoJava)
	}
	if err := program.Accept(m.About.Java, m.About.JavaVersion); err != nil {
		return fmt.Errorf("on host %s, %w", m.Address, err)
	}
	return nil
}

// Jars copies those of a program to the host, unless it has them, and returns their directory there.
func (m *Machine) Jars(ctx context.Context, install jvm.Install) (string, error) {
	if dir, known := m.jars.Load(install.Classpath); known {
		return dir.(string), nil
	}
	var paths []string
	for _, entry := range filepath.SplitList(install.Classpath) {
		if filepath.Base(entry) != "*" {
			paths = append(paths, entry)
			continue
		}
		files, _ := os.ReadDir(filepath.Dir(entry)) // it has been read just now
		for _, file := range files {
			if filepath.Ext(file.Name()) == ".jar" {
				paths = append(paths, filepath.Join(filepath.Dir(entry), file.Name()))
			}
		}
	}
	sum := sha256.New()
	for _, path := range paths {
		if err := (executable{path: path}).copyTo(sum); err != nil {
			return "", err
		}
	}
	dir := filepath.Join(m.About.Dir, "jars", fmt.Sprintf("%.16x", sum.Sum(nil)))
	whole := Request{Path: filepath.Join(dir, "whole"), Data: []byte("all the jars are here\n")}
	there, err := call[[]byte](ctx, m, "Read", Request{Path: whole.Path})
	if err == nil && len(there) == 0 {
		m.Copies.Add(1)
		if err = m.copyJars(ctx, paths, dir); err == nil {
			_, err = call[bool](ctx, m, "Write", whole)
		}
	}
	if err == nil {
		m.jars.Store(install.Classpath, dir)
	}
	return dir, err
}

func (m *Machine) copyJars(ctx context.Context, paths []string, dir string) error {
	for _, path := range paths {
		// In a package of the system's, only the file behind the link has the version in its name.
		path, err := filepath.EvalSymlinks(path)
		if err != nil {
			return err
		}
		data, err := os.ReadFile(path)
		if err == nil {
			_, err = call[bool](ctx, m, "Write", Request{Path: filepath.Join(dir, filepath.Base(path)), Data: data})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
