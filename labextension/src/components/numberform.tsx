import * as React from 'react';

/** A field for a line or row number, sent with Enter. It takes `100,437` as people copy it. */
export function NumberForm(props: {
  label: string;
  onSubmit: (number: number) => void;
}): React.ReactElement {
  const [text, setText] = React.useState('');
  const submit = (event: React.FormEvent) => {
    event.preventDefault();
    props.onSubmit(Math.max(1, Number(text.replace(/\D/g, ''))));
  };
  return (
    <form onSubmit={submit}>
      <input
        className="jp-ExecAgent-input"
        inputMode="numeric"
        pattern="[\d\s,.'’]*"
        maxLength={15}
        size={props.label.length}
        aria-label={props.label}
        placeholder={props.label}
        value={text}
        onChange={event => setText(event.target.value)}
      />
    </form>
  );
}
