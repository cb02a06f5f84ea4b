import js from '@eslint/js';
import reactHooks from 'eslint-plugin-react-hooks';
import { defineConfig } from 'eslint/config';
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import ts from 'typescript';
import typescript from 'typescript-eslint';

const ROOT = import.meta.dirname;

/**
 * Reports the compiler's errors. ESLint has already loaded and typed the whole program for its own
 * rules, so this saves a run of `tsc` that would do all of that again.
 */
const compilerErrors = {
  create: context => ({
    Program(node) {
      const { sourceCode } = context;
      const { program, esTreeNodeToTSNodeMap } = sourceCode.parserServices;
      const file = esTreeNodeToTSNodeMap.get(node);
      for (const error of ts.getPreEmitDiagnostics(program, file)) {
        context.report({
          loc: sourceCode.getLocFromIndex(error.file === file ? error.start : 0),
          message: `TS${error.code}: ${ts.flattenDiagnosticMessageText(error.messageText, '\n')}`
        });
      }
    }
  })
};

/**
 * A hash of everything that a result can depend on.
 *
 * ESLint's cache skips a file if neither it nor the settings have changed, but a change to one
 * file can break the types of another. With this hash in the settings, any change empties the cache.
 */
function hashOfInputs() {
  const { include } = JSON.parse(readFileSync(path.join(ROOT, 'tsconfig.json'), 'utf8'));
  const sources = include
    .flatMap(folder =>
      readdirSync(path.join(ROOT, folder), { recursive: true }).map(name => path.join(folder, name))
    )
    .filter(file => /\.tsx?$/.test(file));
  const others = [
    'eslint.config.mjs',
    'tsconfig.json',
    'jupyter_exec_agent/demo.json',
    // npm's record of the packages that are installed.
    'node_modules/.package-lock.json'
  ];
  const hash = createHash('sha256');
  for (const file of [...sources.sort(), ...others]) {
    hash.update(file).update(readFileSync(path.join(ROOT, file)));
  }
  return hash.digest('hex');
}

function forbidImports(regex, message) {
  return { 'no-restricted-imports': ['error', { patterns: [{ regex, message }] }] };
}

export default defineConfig(
  {
    ignores: [
      'labextension/lib',
      'labextension/style',
      'labextension/wire/openapi.d.ts',
      'ui-tests/test-results'
    ]
  },
  js.configs.recommended,
  typescript.configs.strictTypeChecked,
  {
    languageOptions: { parserOptions: { project: 'tsconfig.json', tsconfigRootDir: ROOT } },
    plugins: { compiler: { rules: { errors: compilerErrors } } },
    settings: { hashOfInputs: hashOfInputs() },
    rules: {
      'compiler/errors': 'error',
      curly: 'error',
      eqeqeq: 'error',
      '@typescript-eslint/consistent-type-imports': 'error',
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      // Lumino's signals take a method and its `this` as two arguments.
      '@typescript-eslint/unbound-method': 'off'
    }
  },
  {
    files: ['labextension/src/**'],
    plugins: { 'react-hooks': reactHooks },
    rules: { 'react-hooks/rules-of-hooks': 'error', 'react-hooks/exhaustive-deps': 'error' }
  },
  {
    files: ['labextension/src/tokens.ts'],
    rules: forbidImports('^\\.', 'Declare an interface in tokens.ts, and implement it elsewhere.')
  },
  {
    files: ['labextension/wire/**'],
    rules: forbidImports('^\\.\\.', 'The types of the REST API must not depend on the plugin.')
  }
);
