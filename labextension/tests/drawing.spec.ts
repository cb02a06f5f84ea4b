import { expect, it } from 'vitest';
import { findFormulas } from '../src/drawing/formulas';
import { linkedPath } from '../src/paths';
import { mockClient } from './fakes';

it.each([
  ['so $y=x^2$ holds', ['y=x^2']],
  ['$$a\\\\b$$ and \\(c\\) and \\[d\\]', ['a\\\\b', 'c', 'd']],
  ['$ \\alpha $', [' \\alpha ']],
  ['\\begin{align*}a\\end{align*}', ['\\begin{align*}a\\end{align*}']],
  ['$5 and $10', []],
  ['it was $45 (in US$)', []],
  ['$2 + ab$', ['2 + ab']],
  ['from $5-$10, or 5 $ and 10 $', []],
  ['\\$x\\$', []]
])('finds in %j the formulas %j', (text, latex) => {
  expect(findFormulas(text).map(formula => formula.latex)).toEqual(latex);
});

const client = mockClient(() => new Response());

it.each([
  ['plot.png', 'out/plot.png'],
  ['../%C3%A9t%C3%A9 1.png?v=2', 'été 1.png'],
  ['/user/a/exec-agent/v1/files/a%20b.png', 'a b.png'],
  ['../../secret', null],
  ['%2e%2e%2f%2e%2e%2fsecret', null],
  ['/user/a/exec-agent/v1/files/..%2F..%2F..%2Fapi/contents', null],
  ['/user/a/api/contents', null],
  ['//elsewhere.test/user/a/exec-agent/v1/files/a.png', null],
  ['data:image/png;base64,', null],
  ['#top', null],
  ['100%', null]
])('takes the URL %j for the file %j', (url, path) => {
  expect(linkedPath(client, url, 'out')).toBe(path);
});

it('never requests a path that would lead to another of Jupyter’s routes', async () => {
  await expect(client.file('../../../api/contents')).rejects.toThrow('outside the workspace');
});
