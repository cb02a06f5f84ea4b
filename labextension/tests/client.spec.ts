import { describe, expect, it } from 'vitest';
import { errorResponse, mockClient } from './fakes';

describe('the client', () => {
  it('reads under the base URL, escapes paths, and does not count as activity', async () => {
    const client = mockClient(url => new Response(url.href));
    const url = new URL(await (await client.file('.runs/é #1?.csv')).text());
    expect(url.pathname).toBe('/user/a/exec-agent/v1/files/.runs/%C3%A9%20%231%3F.csv');
    expect(url.searchParams.get('no_track_activity')).toBe('1');
  });

  it('rejects with the code, message and hint of an error reply', async () => {
    await expect(mockClient(() => errorResponse(409, 'session_busy')).info()).rejects.toMatchObject(
      {
        code: 'session_busy',
        message: 'Refused. Try this.'
      }
    );
  });

  it('reports the HTTP status of an error page from a proxy', async () => {
    const client = mockClient(
      () => new Response('<html>', { status: 502, statusText: 'Bad Gateway' })
    );
    await expect(client.info()).rejects.toThrow('502 Bad Gateway');
  });

  it('tells the time by the clock of the server', async () => {
    const headers = { Date: 'Mon, 01 Jan 2001 12:00:00 GMT' };
    const client = mockClient(() => Response.json({}, { headers }));
    await client.info();
    expect(new Date(client.now()).toISOString()).toMatch(/^2001-01-01T12/);
  });
});
