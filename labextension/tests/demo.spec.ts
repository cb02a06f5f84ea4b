import { nullTranslator } from '@jupyterlab/translation';
import { describe, expect, it, vi } from 'vitest';
import { createDemoSession, playDemo } from '../src/demo';
import { errorResponse, mockClient } from './fakes';

describe('the demo', () => {
  it('takes the first free name', async () => {
    const client = mockClient(async (_, request) => {
      const { name } = (await request.json()) as { name: string };
      return name.endsWith('-3') ? Response.json({ name }) : errorResponse(409, 'name_taken');
    });
    expect((await createDemoSession(client)).name).toBe('penguins-demo-3');
  });

  it('waits for a slow step, and stops at one that should not have failed', async () => {
    const answer = vi
      .fn(() => Response.json({ run_id: 'r1', status: 'failed', terminal: true }))
      .mockReturnValueOnce(Response.json({ run_id: 'r1', status: 'running', terminal: false }));
    const playing = playDemo(mockClient(answer), 's', nullTranslator.load(''));
    await expect(playing).rejects.toThrow('its "demo" extra');
    expect(answer).toHaveBeenCalledTimes(2);
  });
});
