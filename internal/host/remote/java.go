package remote

import (
	"context"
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

// Jars copies a program's jars to the host, unless it has them, and returns their directory there.
func (m *Machine) Jars(ctx context.Context, install jvm.Install) (string, error) {
	if dir, known := m.jarDirs.Load(install.Classpath); known {
		return dir.(string), nil
	}
	jars := expandClasspath(install.Classpath)
	hash, err := hashFiles(jars...)
	if err != nil {
		return "", err
	}

	dir := filepath.Join(m.About.Dir, "jars", hash)
	if err := m.copyJarsIfMissing(ctx, jars, dir); err != nil {
		return "", err
	}
	m.jarDirs.Store(install.Classpath, dir)
	return dir, nil
}

// expandClasspath lists the jars of a classpath, in which DIR/* stands for every jar in a directory.
func expandClasspath(classpath string) []string {
	var jars []string
	for _, entry := range filepath.SplitList(classpath) {
		if filepath.Base(entry) != "*" {
			jars = append(jars, entry)
			continue
		}
		dir := filepath.Dir(entry)
		files, _ := os.ReadDir(dir) // The search for the program has just read this directory.
		for _, file := range files {
			if filepath.Ext(file.Name()) == ".jar" {
				jars = append(jars, filepath.Join(dir, file.Name()))
			}
		}
	}
	return jars
}

// copyJarsIfMissing writes a marker file after the last jar, so that a copy that was cut short is made again.
func (m *Machine) copyJarsIfMissing(ctx context.Context, jars []string, dir string) error {
	marker := filepath.Join(dir, "whole")
	content, err := call[[]byte](ctx, m, "Read", Request{Path: marker})
	if err != nil {
		return err
	}
	if len(content) > 0 {
		return nil
	}

	m.Copies.Add(1)
	for _, jar := range jars {
		if err := m.copyJar(ctx, jar, dir); err != nil {
			return err
		}
	}
	_, err = call[bool](ctx, m, "Write", Request{Path: marker, Data: []byte("all the jars are here\n")})
	return err
}

func (m *Machine) copyJar(ctx context.Context, jar, dir string) error {
	// In a system's package, only the file behind the link has the version in its name.
	jar, err := filepath.EvalSymlinks(jar)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(jar)
	if err != nil {
		return err
	}
	_, err = call[bool](ctx, m, "Write", Request{Path: filepath.Join(dir, filepath.Base(jar)), Data: data})
	return err
}
