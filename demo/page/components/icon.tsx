const PATHS = {
  popOut: 'M6 3.5H3.5v9h9V10M9 3h4v4M13 3 7.5 8.5',
  list: 'M2.5 4h11M2.5 8h11M2.5 12h11',
  picture: 'M2.5 3h11v10h-11zM2.5 11l3.5-3.5 3 3 1.5-1.5 3 3M10.5 5.7v.1',
}

export const Icon = ({ name, label }: { name: keyof typeof PATHS; label: string }) => (
  <svg className="icon" viewBox="0 0 16 16" role="img">
    <title>{label}</title>
    <path d={PATHS[name]} />
  </svg>
)
