import type { ITablePage } from '@jupyter-exec-agent/wire';
import * as React from 'react';
import { TextButton } from '../components/buttons';
import { useServices } from '../components/context';
import { useRequest } from '../components/hooks';
import { NumberForm } from '../components/numberform';
import { describeFileError } from '../errors';

const PAGE_ROWS = 100;
const NUMBER = /^[-+]?[\d.,]+(e[-+]?\d+)?%?$/i;

/** A CSV or Parquet file, of which the server reads one page of rows at a time. */
export function TablePreview({ path }: { path: string }): React.ReactElement {
  const { agent, trans } = useServices();
  const [startRow, setStartRow] = React.useState(1);
  const { value: page, error } = useRequest(
    React.useCallback(() => agent.client.table(path, startRow, PAGE_ROWS), [agent, path, startRow])
  );
  const lastPageStart = (total: number) => Math.max(1, total - PAGE_ROWS + 1);
  const total = page?.total_rows ?? null;
  if (total !== null && startRow > Math.max(1, total)) {
    setStartRow(lastPageStart(total));
  }
  const button = (label: string, row: number | null | undefined) => (
    <TextButton disabled={!row || row === startRow} onClick={() => setStartRow(row ?? 1)}>
      {label}
    </TextButton>
  );
  return (
    <>
      {error !== undefined && (
        <p className="jp-ExecAgent-notice">{describeFileError(error, path, trans)}</p>
      )}
      {page && (
        <>
          <div className="jp-ExecAgent-pagingBar">
            <Facts page={page} />
            <NumberForm label={trans.__('Go to row')} onSubmit={setStartRow} />
            {button(trans.__('First'), 1)}
            {button(trans.__('Previous'), Math.max(1, startRow - PAGE_ROWS))}
            {button(trans.__('Next'), page.next_row)}
            {button(
              trans.__('Last'),
              page.next_row && lastPageStart(total ?? Number.MAX_SAFE_INTEGER)
            )}
          </div>
          <Rows key={page.start_row} page={page} />
        </>
      )}
    </>
  );
}

function Facts({ page }: { page: ITablePage }): React.ReactElement {
  const { trans } = useServices();
  const { start_row: start, total_rows: total, total_columns: width, columns, rows } = page;
  const range = [start, start + rows.length - 1].map(row => row.toLocaleString());
  const rowsText =
    total === null
      ? trans.__('Rows %1–%2', ...range)
      : trans.__('Rows %1–%2 of %3', ...range, total.toLocaleString());
  return (
    <span className="jp-ExecAgent-facts" role="status">
      <span>{rows.length > 0 ? rowsText : trans.__('No rows')}</span>
      <span>
        {columns.length < width
          ? trans.__('The first %1 of %2 columns', columns.length, width.toLocaleString())
          : trans._n('%1 column', '%1 columns', width)}
      </span>
      {page.guessed_encoding && <span>{trans.__('Read as %1', page.guessed_encoding)}</span>}
    </span>
  );
}

function Rows({ page }: { page: ITablePage }): React.ReactElement {
  const { trans } = useServices();
  const { columns, rows, start_row: start, title_lines: title } = page;
  const classes = columns.map((_, column) => {
    const values = rows.flatMap(row => row[column] || []);
    return values.length > 0 && values.every(value => NUMBER.test(value)) ? 'jp-mod-number' : '';
  });
  return (
    <div className="jp-ExecAgent-table" role="group" aria-label={trans.__('Rows')} tabIndex={0}>
      <table>
        {title.length > 0 && <caption>{title.join('\n')}</caption>}
        <thead>
          <tr>
            <td />
            {columns.map((name, column) => (
              <th key={column} scope="col" className={classes[column]}>
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              <th scope="row">{(start + index).toLocaleString()}</th>
              {row.map((cell, column) => (
                <td key={column} className={classes[column]}>
                  {cell ?? <i>null</i>}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
