def describe(form_class):
    return [
        {"name": name, "label": field.label, "kind": field.kind, "required": field.required}
        | field.details()
        for name, field in form_class._layout.fields.items()
    ]
